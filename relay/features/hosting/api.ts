import { z } from 'zod';
import { isRecord } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import { UNAVAILABLE } from '../../core/access/refusals.ts';
import { uncachedJson } from '../../core/http/body.ts';
import type { App, RouteContext, RouteServices } from '../../core/http/slots.ts';
import { key as pubkey } from '../../core/management/params.ts';
import { resume, suspend } from '../../core/tenants/changes.ts';
import { errorResponse, refusalResponse } from '../../core/transport/responses.ts';
import { actorOf, type HostingCaller, readCaller } from './caller.ts';
import * as communities from './communities.ts';
import { addDomain, removeDomain } from './domains.ts';
import { showHealth } from './health.ts';
import { ceilingsSchema, type Hosting } from './hosting.ts';
import { assignName, nameSchema, releaseName } from './names.ts';
import { beginSignIn, returnSchema } from './oidc.ts';
import {
  create,
  createSchema,
  host,
  openSession,
  personOf,
  register,
  registrationEndpoint,
  registrationSchema,
} from './register.ts';

type Work<Subject> = (subject: Subject, input: unknown, req: RouteContext['req']) => unknown;

export type Offer = ReturnType<typeof offerOf>;
export type ShownAccount = Awaited<ReturnType<typeof showAccount>>;

const NOT_OPERATOR = new Refusal('restricted', 'only an operator can do that');

const sessionSchema = z.strictObject({ session: z.string() });
const holderSchema = z.strictObject({ pubkey });
const flag = z.stringbool().default(false);
const after = z.coerce.number('after must be a number').int().min(0).default(0);

function orThrow<Value>(value: Value | Refusal): Value {
  if (value instanceof Refusal) throw value;
  return value;
}

const read = <Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> =>
  orThrow(validate(schema, input));

function failureResponse({ pod }: Hosting, error: unknown): Response {
  if (error === communities.NO_COMMUNITY) return errorResponse(404, communities.NO_COMMUNITY.cause);
  if (error instanceof Refusal)
    return error.prefix === 'duplicate' ? errorResponse(409, error.message) : refusalResponse(error);
  if (error instanceof Failure && error.status === EXIT.failed) return errorResponse(409, `invalid: ${error.message}`);
  pod.errors.report(error);
  return refusalResponse(UNAVAILABLE);
}

/** What `GET /api/hosting` tells anyone. */
function offerOf({ settings: { domain, client, quota, storedMb }, pod }: Hosting) {
  return { domain, registration: client !== undefined, quota, storedMb, graceSeconds: pod.settings.deleteGraceSeconds };
}

/** An account, with the hosts of the communities that count against its quota. */
async function showAccount(hosting: Hosting, input: unknown) {
  const { account, email } = personOf(hosting, read(sessionSchema, input).session);
  const charged = await hosting.registry.chargedTo(account);
  return { email, quota: hosting.settings.quota, hosts: charged.map(({ hosts }) => hosts[0]) };
}

async function addCommunity(hosting: Hosting, caller: HostingCaller): Promise<communities.ShownCommunity> {
  const { key, input } = caller;
  const { hosts } = await (actorOf(caller) === OPERATOR && !(isRecord(input) && 'session' in input)
    ? create(hosting, read(createSchema, input))
    : register(hosting, key as string, read(registrationSchema, input)));
  return communities.show(await communities.findOwned(hosting, OPERATOR, hosts[0]));
}

/** `/api/hosting`, for owners' keys and operators' alike, and `/api/community`, the part for the community of the Host. */
export function addHostingApi(app: App, hosting: Hosting, services: RouteServices): void {
  const route = (
    method: string,
    paths: string[],
    work: (caller: HostingCaller, call: RouteContext) => unknown,
    status = 200,
  ) =>
    app.on(method, paths, async (call) => {
      try {
        return uncachedJson(orThrow(await work(await readCaller(hosting, call), call)), status);
      } catch (error) {
        return failureResponse(hosting, error);
      }
    });
  const on = (method: string, path: string, work: Work<HostingCaller>, status?: number) =>
    route(method, [`/api/hosting${path}`], (caller, { req }) => work(caller, caller.input, req), status);
  /** These answer with the community as it is afterwards. */
  const onCommunity = (method: string, path: string, work?: Work<communities.OwnedCommunity>) =>
    route(
      method,
      [`/api/hosting/communities/:host${path}`, `/api/community${path}`],
      async (caller, { req, var: { origin } }) => {
        const owned = await communities.findOwned(
          hosting,
          actorOf(caller),
          read(host, req.param('host') ?? origin.host),
        );
        orThrow(await work?.(owned, caller.input, req));
        return communities.show(owned);
      },
    );

  /**
   * Gives the domain and the quota of [hosting](hosting.md), and says whether registration is open.
   * @route GET /api/hosting
   * @who Anyone
   * @answer offerOf
   */
  on('GET', '', () => offerOf(hosting));
  /**
   * Begins a sign-in. Send the browser to `url`, and keep `ticket`, which lasts 15 minutes.
   * @route POST /api/hosting/sign-in
   * @who Anyone
   * @body relay/features/hosting/oidc.ts#SignInOptions
   * @answer beginSignIn
   */
  on('POST', '/sign-in', (_, input) => beginSignIn(registrationEndpoint(hosting), input));
  /**
   * Shows the pod's readiness and budget, the pods, the shards, and each consumer's lag.
   * @route GET /api/hosting/health
   * @who Hosting operators
   * @auth nip98
   * @answer showHealth
   */
  on('GET', '/health', (caller) => (actorOf(caller) === OPERATOR ? showHealth(services) : NOT_OPERATOR));
  /**
   * Finishes a sign-in, and gives a session that is good for an hour. `query` is what the browser came back with.
   * @route POST /api/hosting/sessions
   * @who Anyone
   * @body returnSchema
   * @answer openSession
   */
  on('POST', '/sessions', (_, input) => openSession(hosting, read(returnSchema, input)));
  /**
   * Lists the hosts that count against an account's quota.
   * @route POST /api/hosting/account
   * @who Whoever has the session
   * @body sessionSchema
   * @answer showAccount
   */
  on('POST', '/account', (_, input) => showAccount(hosting, input));
  /**
   * Creates a community. An operator names its owner instead of a session, and meets no allow-list, quota or reserved
   * name.
   * @route POST /api/hosting/communities
   * @who Any key with a session, and hosting operators
   * @auth nip98
   * @body registrationSchema createSchema
   * @answer communities.ShownCommunity
   * @status 201
   */
  on('POST', '/communities', (caller) => addCommunity(hosting, caller), 201);
  /**
   * Lists up to 100 of the communities that the signer owns, or of all of them for an operator.
   * @route GET /api/hosting/communities
   * @who Any key
   * @auth nip98
   * @query after The `next` of the previous page.
   * @answer communities.list
   */
  on('GET', '/communities', (caller, _, req) =>
    communities.list(hosting, actorOf(caller), read(after, req.query('after'))),
  );
  /**
   * Shows a community's hosts, state, owners, usage, ceilings and DNS proof.
   * @route GET /api/hosting/communities/{host} /api/community
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onCommunity('GET', '');
  /**
   * Closes a community.
   * @route DELETE /api/hosting/communities/{host} /api/community
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   * @query now With `true`, it is erased at once.
   */
  onCommunity('DELETE', '', (owned, _, req) => communities.closeCommunity(owned, read(flag, req.query('now'))));
  /**
   * Reopens a community. From an operator, it also ends a suspension.
   * @route POST /api/hosting/communities/{host}/resume /api/community/resume
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onCommunity('POST', '/resume', (owned) => communities.change(owned, resume));
  const onlyOperator = (path: string, work: Work<communities.OwnedCommunity>) =>
    onCommunity('POST', path, (owned, ...rest) => (owned.actor === OPERATOR ? work(owned, ...rest) : NOT_OPERATOR));
  /**
   * [Suspends](communities.md) a community.
   * @route POST /api/hosting/communities/{host}/suspend /api/community/suspend
   * @who Hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onlyOperator('/suspend', (owned) => communities.change(owned, suspend));
  /**
   * Sets the [ceilings](hosting.md#usage-and-ceilings) that it names. `null` lifts one.
   * @route POST /api/hosting/communities/{host}/ceilings /api/community/ceilings
   * @who Hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   * @body ceilingsSchema
   */
  onlyOperator('/ceilings', (owned, input) => communities.setCeilings(owned, read(ceilingsSchema, input)));
  /**
   * Hands a community over. The former owner keeps the role in `keep`, which is `admin` by default.
   * @route POST /api/hosting/communities/{host}/owner /api/community/owner
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   * @body communities.handOverSchema
   */
  onCommunity('POST', '/owner', (owned, input) => communities.handOver(owned, read(communities.handOverSchema, input)));
  /**
   * Counts a community against the account of a session.
   * @route POST /api/hosting/communities/{host}/account /api/community/account
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   * @body sessionSchema
   */
  onCommunity('POST', '/account', (owned, input) => communities.adopt(owned, read(sessionSchema, input).session));
  /**
   * Adds a domain to a community. An operator needs no proof.
   * @route PUT /api/hosting/communities/{host}/domains/{domain} /api/community/domains/{domain}
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onCommunity('PUT', '/domains/:domain', (owned, _, req) => addDomain(owned, read(host, req.param('domain'))));
  /**
   * Removes a domain from a community.
   * @route DELETE /api/hosting/communities/{host}/domains/{domain} /api/community/domains/{domain}
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onCommunity('DELETE', '/domains/:domain', (owned, _, req) => removeDomain(owned, read(host, req.param('domain'))));
  /**
   * Gives a NIP-05 name to a key.
   * @route PUT /api/hosting/communities/{host}/names/{name} /api/community/names/{name}
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   * @body holderSchema
   */
  onCommunity('PUT', '/names/:name', ({ access, actor }, input, req) =>
    access.act(actor, () =>
      assignName(access, actor, read(nameSchema, req.param('name')), read(holderSchema, input).pubkey),
    ),
  );
  /**
   * Frees a NIP-05 name.
   * @route DELETE /api/hosting/communities/{host}/names/{name} /api/community/names/{name}
   * @who Its owners, and hosting operators
   * @auth nip98
   * @answer communities.ShownCommunity
   */
  onCommunity('DELETE', '/names/:name', ({ access, actor }, _, req) =>
    access.act(actor, () => releaseName(access, actor, read(nameSchema, req.param('name')))),
  );
}
