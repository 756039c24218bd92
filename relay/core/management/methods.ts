import { Refusal } from '../../../schema/reasons.ts';
import { APP_METHODS } from '../../features/apps/methods.ts';
import { ARCHIVE_METHODS } from '../../features/archive/methods.ts';
import { AUDIT_METHODS } from '../../features/audit/methods.ts';
import { MEMBER_METHODS } from '../../features/groups/member-methods.ts';
import { NAME_METHODS } from '../../features/hosting/names.ts';
import { STAFF_METHODS } from '../../features/hosting/staff.ts';
import { MEDIA_METHODS } from '../../features/media/methods.ts';
import { ACCESS_METHODS } from '../../features/members/access-methods.ts';
import { INVITE_METHODS } from '../../features/members/invite-methods.ts';
import { WORKFLOW_METHODS } from '../../features/workflows/methods.ts';
import { COMMUNITY_METHODS } from './community-methods.ts';
import type { Method, MethodCall } from './params.ts';
import { STANDARD_METHODS } from './standard-methods.ts';

export const METHODS: ReadonlyMap<string, Method> = new Map(
  Object.entries({
    ...STANDARD_METHODS,
    ...ACCESS_METHODS,
    ...COMMUNITY_METHODS,
    ...INVITE_METHODS,
    ...MEMBER_METHODS,
    ...NAME_METHODS,
    ...STAFF_METHODS,
    ...MEDIA_METHODS,
    ...APP_METHODS,
    ...ARCHIVE_METHODS,
    ...AUDIT_METHODS,
    ...WORKFLOW_METHODS,
  }),
);

/** Runs a management method on a fresh view. It resolves to the method's result, or to a `Refusal`. */
export async function callMethod(call: MethodCall, name: string, params: unknown[]): Promise<unknown> {
  if (name === 'supportedmethods') return [...METHODS.keys()];
  const found = METHODS.get(name);
  if (!found) return new Refusal('unsupported', `unknown method ${JSON.stringify(name.slice(0, 40))}`);
  await call.access.confirm();
  await call.holder?.queue(1);
  return found(call, params);
}
