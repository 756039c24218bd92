import { createHmac, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { COMMUNITY } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { row } from '../access/roles.ts';
import type { AccessView } from '../access/view.ts';
import { method } from './method.ts';

const SPENT = new Refusal('restricted', 'this link is not valid, or it has been used');

function codeOf(view: AccessView, secret: Buffer): string {
  return createHmac('sha256', secret).update(`first owner ${view.community.self}`).digest('hex').slice(0, 32);
}

/** The code that makes its holder the owner of a community that has never had one. Grants last, so it works once. */
export async function ownerCode({ view, grants }: CommunityAccess, secret: Buffer): Promise<string | undefined> {
  const owned = view.owner !== undefined || (await grants.subjects({ scopes: [COMMUNITY], role: 'owner' })).length > 0;
  return owned ? undefined : codeOf(view, secret);
}

export const claimOwner = method(
  z.tuple([z.string().regex(/^[0-9a-f]{32}$/, 'the whole code from the link is needed')]),
  ({ access, actor, secret, act }, given) =>
    act(async () => {
      const right = timingSafeEqual(Buffer.from(codeOf(access.view, secret)), Buffer.from(given));
      if (!right || !(await ownerCode(access, secret))) return SPENT;
      return { grants: [row({ subject: actor, justification: 'opened the one-time link' }, 'owner')], result: true };
    }),
);
