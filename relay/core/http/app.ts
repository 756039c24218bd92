import { Hono, type MiddlewareHandler, type Next } from 'hono';
import { getPath } from 'hono/utils/url';
import { tidyPath } from '../../../schema/hosts.ts';
import { readJson } from '../../../schema/json.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { CALL_BYTES, CallHolder } from '../../runtime/budget/call.ts';
import { parsedBytes, parseMs } from '../../runtime/budget/costs.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { LONG_JSON_BYTES, parseInTurns } from '../../runtime/budget/json.ts';
import { reportUsage, USAGE_PATH } from '../../runtime/budget/report.ts';
import { isFromOperator } from '../../runtime/local-pod.ts';
import { countResponses } from '../../runtime/metrics/http.ts';
import { clientName } from '../access/client-name.ts';
import type { HostBinder } from '../connection/binding.ts';
import { methodsOf } from '../management/methods.ts';
import { CORS_HEADERS, errorResponse, jsonResponse, refusalResponse } from '../transport/responses.ts';
import type { HttpCall } from '../transport/transport.ts';
import { readBody } from './body.ts';
import { Caller } from './caller.ts';
import { postCount, postEvent, postQuery } from './events.ts';
import { relayInformation } from './info.ts';
import { getLag } from './lag.ts';
import { postMethod } from './management.ts';
import type { App, Environment, HttpSlots, RouteContext, RouteServices } from './slots.ts';

const NIP11 = 'application/nostr+json';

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

/** Charges the rest of a call to a client in the account of `beside`, unless an earlier route has charged it. */
export async function chargeCall(
  c: RouteContext,
  beside: Holder,
  client: string,
  next: Next,
): Promise<Response | undefined> {
  const { head, refuse } = c.env;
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
    const { tenant, origin, limiter } = binding;
    c.set('tenant', tenant);
    c.set('origin', origin);
    c.set('limiter', limiter);
    return chargeCall(c, tenant.holder, clientName(tenant.view, origin.address), next);
  };
}

/** The app's answer, or the cause if the budget evicts the call first. After that, eviction cuts the connection. */
export function serveCall(
  features: readonly HttpSlots[],
  app: App,
  request: Request,
  call: HttpCall,
): Promise<Response> {
  return new Promise<Response>((resolve, reject) => {
    let answered = false;
    const refuse = (refusal: Refusal): void => {
      if (answered) call.cut();
      answered = true;
      resolve(refusalResponse(refusal));
    };
    const answer = (response: Response): unknown => {
      if (answered) return response.body?.cancel();
      answered = true;
      return resolve(response);
    };
    Promise.resolve(app.fetch(request, { head: call, refuse }))
      .then(answer)
      .catch((error: unknown) => (error instanceof Refusal ? resolve(refusalResponse(error)) : reject(error)));
  }).then(async (response) => {
    for (const feature of features)
      if (response.status >= 400 && feature.rewriteError) response = await feature.rewriteError(request, response);
    return response;
  });
}

/** The HTTP routes, for both transports. */
export function createApp(features: readonly HttpSlots[], services: RouteServices): App {
  const { pod, binder, lifecycle } = services;
  const app = new Hono<Environment>({ getPath: (request) => tidyPath(getPath(request)) });
  app.onError((error) => Promise.reject(error));
  app.notFound(() => errorResponse(404, 'there is nothing at this path'));

  app.get('/livez', (c) => c.text('ok\n'));
  app.get('/readyz', async (c) => {
    const { ready, text } = await lifecycle.readiness();
    return c.text(`${text}\n`, ready ? 200 : 503);
  });

  // To anyone without the deployment's secret, it is a path like any other.
  app.get(USAGE_PATH, async ({ req }, next) => {
    const { settings, budget } = pod;
    const asked = isFromOperator(settings.secret as Buffer, req.header('authorization'));
    return asked ? Response.json(reportUsage(budget)) : next();
  });

  app.use(countResponses);
  for (const feature of features) feature.unboundRoutes?.(app, services);
  app.use(bindCommunity(binder));
  app.options(
    '*',
    () => new Response(null, { status: 204, headers: { ...CORS_HEADERS, 'access-control-max-age': '86400' } }),
  );

  app.get('/', async ({ req, var: { tenant, origin } }, next) => {
    if (!req.header('accept')?.includes(NIP11)) return next();
    return jsonResponse(relayInformation(pod, tenant, origin), 200, { 'content-type': NIP11, vary: 'Accept' });
  });
  app.get('/info', (c) => jsonResponse(relayInformation(pod, c.var.tenant, c.var.origin)));
  app.post('/events', withCaller(postEvent));
  app.post('/query', withCaller(postQuery(features)));
  app.post('/count', withCaller(postCount));
  app.get('/lag', withCaller(getLag(pod), true));
  app.post('/', withCaller(postMethod(pod, methodsOf(features))));
  for (const feature of features) feature.routes?.(app, services);
  app.get('/', ({ var: { origin } }) => {
    const text = `This is a Nostr relay. Add ${origin.base.replace(/^http/, 'ws')} to your client.\n`;
    return new Response(text, { headers: { ...CORS_HEADERS, vary: 'Accept' } });
  });
  return app;
}
