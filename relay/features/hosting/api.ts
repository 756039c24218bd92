import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { isRecord } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { UNAVAILABLE } from '../../core/access/refusals.ts';
import type { Environment } from '../../core/http/slots.ts';
import { key as pubkey } from '../../core/management/params.ts';
import { suspend } from '../../core/tenants/changes.ts';
import { errorResponse, jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { actorOf, type HostingCaller, parse, receive } from './caller.ts';
import { ceilingsSchema } from './ceilings.ts';
import * as communities from './communities.ts';
import { addDomain, removeDomain } from './domains.ts';
import type { Hosting } from './hosting.ts';
import { assignName, nameSchema, releaseName } from './names.ts';
import { beginSignIn, returnSchema } from './oidc.ts';
import { claim, claimSchema, create, createSchema, doorOf, host, openSession, personOf } from './register.ts';
import type { Offer, ShownAccount, ShownCommunity } from './shown.ts';

type Call = Context<Environment>;
type Handler = (call: Call) => Promise<Response>;

const sessionSchema = z.strictObject({ session: z.string() });
const flag = z.stringbool().default(false);
const after = z.coerce.number('after must be a number').int().min(0).default(0);

function sure<Value>(value: Value | Refusal): Value {
  if (value instanceof Refusal) throw value;
  return value;
}

const read = <Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> => sure(parse(schema, input));

function failureResponse({ pod }: Hosting, error: unknown): Response {
  if (error === communities.NO_COMMUNITY) return errorResponse(404, communities.NO_COMMUNITY.cause);
  if (error instanceof Failure && error.status === EXIT.failed) return errorResponse(409, `invalid: ${error.message}`);
  if (error instanceof Refusal)
    return error.prefix === 'duplicate' ? errorResponse(409, error.message) : refusalResponse(error);
  pod.errors.report(error);
  return refusalResponse(UNAVAILABLE);
}

/** `/api/hosting`, for owners' keys and operators' alike, and `/api/community`, the part for the community of the Host. */
export function hostingApi(hosting: Hosting): Hono<Environment> {
  const { settings, pod, registry } = hosting;

  const route =
    (work: (visitor: HostingCaller, call: Call) => unknown, status = 200): Handler =>
    async (call) => {
      try {
        const visitor = await receive(hosting, call);
        return jsonResponse(sure(await work(visitor, call)), status, { 'cache-control': 'no-store' });
      } catch (error) {
        return failureResponse(hosting, error);
      }
    };

  /** Answers with the community as it is afterwards. */
  const onCommunity = (work: (held: communities.OwnedCommunity, input: unknown, call: Call) => unknown): Handler =>
    route(async (visitor, call) => {
      const held = await communities.hold(
        hosting,
        actorOf(visitor),
        read(host, call.req.param('host') ?? call.var.origin.host),
      );
      sure(await work(held, visitor.input, call));
      return communities.show(held);
    });

  const byOperator = (work: Parameters<typeof onCommunity>[0]): Handler =>
    onCommunity((held, ...rest) =>
      held.actor === OPERATOR ? work(held, ...rest) : new Refusal('restricted', 'only an operator can do that'),
    );

  const offer: Offer = {
    domain: settings.domain,
    registration: settings.client !== undefined,
    quota: settings.quota,
    storedMb: settings.storedMb,
    graceSeconds: pod.settings.deleteGraceSeconds,
  };

  const account = async ({ input }: HostingCaller): Promise<ShownAccount> => {
    const person = personOf(hosting, read(sessionSchema, input).session);
    const charged = await registry.chargedTo(person.account);
    return { email: person.email, quota: settings.quota, hosts: charged.map(({ hosts }) => hosts[0]) };
  };

  const register = async (visitor: HostingCaller): Promise<ShownCommunity> => {
    const { key, input } = visitor;
    const { hosts } = await (actorOf(visitor) === OPERATOR && !(isRecord(input) && 'session' in input)
      ? create(hosting, read(createSchema, input))
      : claim(hosting, key as string, read(claimSchema, input)));
    return communities.show(await communities.hold(hosting, OPERATOR, hosts[0]));
  };

  const nameIn = ({ req }: Call): string => read(nameSchema, req.param('name'));
  const holderIn = (input: unknown): string => read(z.strictObject({ pubkey }), input).pubkey;

  const routes: [method: string, path: string, handler: Handler][] = [
    ['GET', '', route(() => offer)],
    ['POST', '/sign-in', route(() => beginSignIn(doorOf(hosting)))],
    ['POST', '/sessions', route(({ input }) => openSession(hosting, read(returnSchema, input)))],
    ['POST', '/account', route(account)],
    ['POST', '/communities', route(register, 201)],
    [
      'GET',
      '/communities',
      route((who, { req }) => communities.list(hosting, actorOf(who), read(after, req.query('after')))),
    ],
  ];
  const ofOne: typeof routes = [
    ['GET', '', onCommunity(() => undefined)],
    ['DELETE', '', onCommunity((held, _, { req }) => communities.closeCommunity(held, read(flag, req.query('now'))))],
    ['POST', '/resume', onCommunity(communities.reopen)],
    ['POST', '/suspend', byOperator((held) => communities.change(held, suspend))],
    ['POST', '/ceilings', byOperator((held, input) => communities.setCeilings(held, read(ceilingsSchema, input)))],
    [
      'POST',
      '/owner',
      onCommunity((held, input) => communities.handOver(held, read(communities.handOverSchema, input))),
    ],
    ['POST', '/account', onCommunity((held, input) => communities.adopt(held, read(sessionSchema, input).session))],
    ['PUT', '/domains/:domain', onCommunity((held, _, { req }) => addDomain(held, read(host, req.param('domain'))))],
    [
      'DELETE',
      '/domains/:domain',
      onCommunity((held, _, { req }) => removeDomain(held, read(host, req.param('domain')))),
    ],
    [
      'PUT',
      '/names/:name',
      onCommunity(({ tenant, actor }, input, call) =>
        tenant.act(actor, () => assignName(tenant, actor, nameIn(call), holderIn(input))),
      ),
    ],
    [
      'DELETE',
      '/names/:name',
      onCommunity(({ tenant, actor }, _, call) => tenant.act(actor, () => releaseName(tenant, actor, nameIn(call)))),
    ],
  ];

  const api = new Hono<Environment>();
  api.onError((error) => Promise.reject(error));
  for (const [method, path, handler] of routes) api.on(method, `/api/hosting${path}`, handler);
  for (const [method, path, handler] of ofOne)
    api.on(method, [`/api/hosting/communities/:host${path}`, `/api/community${path}`], handler);
  return api;
}
