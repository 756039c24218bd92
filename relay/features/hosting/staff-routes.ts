import { z } from 'zod';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import type { StaffIssuer } from '../../../schema/workspace.ts';
import { uncachedJson } from '../../core/http/body.ts';
import type { Caller } from '../../core/http/caller.ts';
import { type JsonHandler, withCaller } from '../../core/http/calls.ts';
import { signer } from '../../core/http/management.ts';
import type { App } from '../../core/http/slots.ts';
import type { Pod } from '../../core/tenants/pod.ts';

import { beginSignIn, finishSignIn, returnSchema, type SignInEndpoint } from './oidc.ts';
import { admit, clientOf, staffIssuerOf } from './staff.ts';

/** What `GET /api/staff` tells anyone. */
export interface StaffOffer {
  /** The host of the issuer, if staff can sign in. */
  readonly issuer?: string;
  /** Where its owners manage its domains, hand it over and close it. */
  readonly hosting?: string;
}

/** A sign-in has the relay call the issuer, so it costs as much as this many requests. */
const COST = 100;

const admissionSchema = returnSchema.extend({ replace: z.boolean().default(true) });

export function addStaffRoutes(app: App, { settings, outgoing }: Pick<Pod, 'settings' | 'outgoing'>): void {
  async function withEndpoint(
    caller: Caller,
    work: (endpoint: SignInEndpoint) => Promise<unknown>,
  ): Promise<Response | Refusal> {
    const { tenant, origin } = caller;
    const issuer =
      caller.spend('requests', COST) ??
      (await tenant.confirm().then<StaffIssuer | Refusal>(() => staffIssuerOf(tenant)));
    if (issuer instanceof Refusal) return issuer;
    const { community } = tenant.view;
    const secret = settings.secret as Buffer;
    const client = clientOf(issuer, community, secret);
    const result = await work({ client, through: outgoing, origin: origin.base, name: community.self, secret });
    return result instanceof Refusal ? result : uncachedJson(result);
  }

  const offer: JsonHandler = async ({ tenant }) => {
    const found = await staffIssuerOf(tenant);
    const issuer = found instanceof Refusal ? undefined : new URL(found.issuer).host;
    return uncachedJson({ issuer, hosting: settings.hosting?.origin } satisfies StaffOffer);
  };
  const signIn: JsonHandler = (caller, input) => withEndpoint(caller, (endpoint) => beginSignIn(endpoint, input));
  const admitSigner: JsonHandler = async (caller, input) => {
    const { tenant } = caller;
    const key = signer(caller);
    if (key instanceof Refusal) return key;
    const returned = validate(admissionSchema, input);
    if (returned instanceof Refusal) return returned;
    return withEndpoint(caller, async (endpoint) => {
      const person = await finishSignIn(endpoint, returned);
      if (person instanceof Refusal) return person;
      return tenant.act(tenant.view.community.self, () =>
        admit(tenant, endpoint.client.issuer, person, key, returned.replace),
      );
    });
  };
  /**
   * Says whether the community has [staff sign-in](hosting.md#staff-sign-in).
   * @route GET /api/staff
   * @who Anyone
   * @answer StaffOffer
   */
  app.get('/api/staff', withCaller(offer, true));
  /**
   * Begins a staff sign-in. Send the browser to `url`, and keep `ticket`.
   * @route POST /api/staff/sign-in
   * @who Anyone
   * @body relay/features/hosting/oidc.ts#SignInOptions
   * @answer beginSignIn
   */
  app.post('/api/staff/sign-in', withCaller(signIn, true));
  /**
   * Finishes a staff sign-in, and makes the signer a member. `query` is what the browser came back with.
   * @route POST /api/staff/admission
   * @who Any key
   * @auth nip98
   * @body admissionSchema
   * @answer relay/features/hosting/staff.ts#Admission
   */
  app.post('/api/staff/admission', withCaller(admitSigner));
}
