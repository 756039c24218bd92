// What routes use. It is apart from app.ts so that a command, which loads every feature, loads no router or metrics.
import type { MiddlewareHandler, Next } from 'hono';
import { readJson } from '../../../schema/json.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { CALL_BYTES, CallHolder } from '../../runtime/budget/call.ts';
import { parsedBytes, parseMs } from '../../runtime/budget/costs.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { LONG_JSON_BYTES, parseInTurns } from '../../runtime/budget/json.ts';
import { clientName } from '../access/client-name.ts';
import type { Binding, HostBinder } from '../connection/binding.ts';
import { errorResponse, refusalResponse } from '../transport/responses.ts';
import { readBody } from './body.ts';
import { Caller } from './caller.ts';
import type { Environment, RouteContext } from './slots.ts';

export type JsonHandler = (caller: Caller, input: unknown) => Promise<Response | Refusal>;

/** Reads the body, takes the NIP-98 token if there is one, and hands the body's JSON to the handler. */
export function withCaller(handler: JsonHandler, optionalBody = false): (c: RouteContext) => Promise<Response> {
  return async (c) => {
    const caller = new Caller(c);
    const { req, env } = c;
    const { tenant, origin, holder } = caller;
    const { maxMessageBytes } = tenant.view.limits;
    const body = await readBody(req.raw, maxMessageBytes, holder);
    if (!body) return errorResponse(413, `invalid: a body may be ${maxMessageBytes} bytes long`);
    const header = req.header('authorization');
    const request = { url: new URL(origin.base + env.head.target), method: req.method, body };
    const spend = (): Refusal | undefined => caller.spend('requests') ?? caller.spend('bytes', body.length);
    // Checking a token costs a signature and a commit, so the address pays before the key is known.
    const refusal =
      spend() ?? (header === undefined ? undefined : ((await caller.authenticate(header, request)) ?? spend()));
    const denied = refusal ?? holder.reserve(parsedBytes(body.length));
    if (denied) return refusalResponse(denied);
    const act = (input: unknown): Promise<Response> | Response =>
      input instanceof Refusal ? refusalResponse(input) : caller.respond(handler(caller, input));
    // In a list, so that the turn at parsing does not last as long as the answer takes.
    if (body.length > LONG_JSON_BYTES)
      return (await parseInTurns(holder, body, tenant.view.limits, (input) => [act(input)]))[0];
    return holder.run(
      () => act(body.length === 0 && optionalBody ? undefined : readJson(body, 0)),
      parseMs(body.length),
    );
  };
}

/** Gives the routes a call's binding, and charges the rest of the call to a client in the account of `beside`, unless an earlier route has. */
export async function enterCall(
  c: RouteContext,
  binding: Partial<Binding>,
  beside: Holder,
  client: string,
  next: Next,
): Promise<Response | undefined> {
  const { head, refuse } = c.env;
  for (const name of ['tenant', 'origin', 'limiter'] as const) if (binding[name]) c.set(name, binding[name]);
  if (head.watcher) return void (await next());
  const holder = new CallHolder(beside, client, c.req.raw.signal, refuse);
  head.watcher = holder;
  c.set('holder', holder);
  const refusal = holder.reserve(CALL_BYTES);
  return refusal ? refusalResponse(refusal) : void (await holder.run(next));
}

export function bindCommunity(binder: HostBinder): MiddlewareHandler<Environment> {
  return async (c, next) => {
    const binding = await binder(c.env.head);
    if (binding instanceof Response) return binding;
    const { tenant, origin } = binding;
    return enterCall(c, binding, tenant.holder, clientName(tenant.view, origin.address), next);
  };
}
