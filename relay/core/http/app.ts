import { Hono } from 'hono';
import { getPath } from 'hono/utils/url';
import { tidyPath } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { reportUsage, USAGE_PATH } from '../../runtime/budget/report.ts';
import { isFromOperator } from '../../runtime/local-pod.ts';
import { countResponses } from '../../runtime/metrics/http.ts';
import { methodsOf } from '../management/methods.ts';
import { CORS_HEADERS, errorResponse, jsonResponse, refusalResponse } from '../transport/responses.ts';
import type { HttpCall } from '../transport/transport.ts';
import { bindCommunity, withCaller } from './calls.ts';
import { postCount, postEvent, postQuery } from './events.ts';
import { relayInformation } from './info.ts';
import { getLag } from './lag.ts';
import { postMethod } from './management.ts';
import type { App, Environment, HttpSlots, RouteServices } from './slots.ts';

const NIP11 = 'application/nostr+json';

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

  /**
   * Answers 200 while the process runs, for any Host.
   * @route GET /livez
   * @who Anyone
   * @answer text/plain
   */
  app.get('/livez', (c) => c.text('ok\n'));
  /**
   * Answers 200, or 503 if the pod is stopping or short of memory, or the database is away or has drifted. It takes any
   * Host.
   * @route GET /readyz
   * @who Anyone
   * @answer text/plain
   * @status 200 503
   */
  app.get('/readyz', async (c) => {
    const { ready, text } = await lifecycle.readiness();
    return c.text(`${text}\n`, ready ? 200 : 503);
  });

  /**
   * Tells `meridian doctor` who uses the pod's [budget](budget.md). To anyone without the deployment's secret, it is a
   * path like any other.
   * @route GET /usage
   * @who The operator
   * @auth operator
   */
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

  /**
   * Gives NIP-11's document to `Accept: application/nostr+json`, the console to `text/html`, and otherwise a line of
   * text. A WebSocket connects here too.
   * @route GET /
   * @who Anyone
   * @answer application/nostr+json=relayInformation text/html text/plain
   */
  app.get('/', async ({ req, var: { tenant, origin } }, next) => {
    if (!req.header('accept')?.includes(NIP11)) return next();
    return jsonResponse(relayInformation(pod, tenant, origin), 200, { 'content-type': NIP11, vary: 'Accept' });
  });
  /**
   * Gives NIP-11's document, whatever the `Accept` header says.
   * @route GET /info
   * @who Anyone
   */
  app.get('/info', (c) => jsonResponse(relayInformation(pod, c.var.tenant, c.var.origin)));
  /**
   * Publishes one event. An outdated version of an event gets 200 with `"accepted":false`.
   * @route POST /events
   * @who Whoever may write in the community
   * @auth optional
   * @body schema/event.ts#NostrEvent
   * @answer postEvent
   */
  app.post('/events', withCaller(postEvent));
  /**
   * Gives the stored events that match any of the [filters](protocol.md#filters), or a [page of a
   * channel](channels.md#pages-and-mentions).
   * @route POST /query
   * @who Whoever may read the community
   * @auth optional
   * @body schema/filter.ts#SentFilter[]
   * @answer schema/event.ts#NostrEvent[]
   */
  app.post('/query', withCaller(postQuery(features)));
  /**
   * Counts the stored events that match any of the filters.
   * @route POST /count
   * @who Whoever may read the community
   * @auth optional
   * @body schema/filter.ts#SentFilter[]
   * @answer postCount
   */
  app.post('/count', withCaller(postCount));
  /**
   * Shows the state and the lag of each [consumer](consumers.md) in this community.
   * @route GET /lag
   * @who Whoever may read the community
   * @auth optional
   * @answer getLag
   */
  app.get('/lag', withCaller(getLag(pod), true));
  /**
   * Calls a [NIP-86 method](reference/methods.md). A method's own refusal has status 200, and is in `error`.
   * @route POST /
   * @who Each method says who may call it.
   * @auth nip98
   */
  app.post('/', withCaller(postMethod(pod, methodsOf(features))));
  for (const feature of features) feature.routes?.(app, services);
  app.get('/', ({ var: { origin } }) => {
    const text = `This is a Nostr relay. Add ${origin.base.replace(/^http/, 'ws')} to your client.\n`;
    return new Response(text, { headers: { ...CORS_HEADERS, vary: 'Accept' } });
  });
  return app;
}
