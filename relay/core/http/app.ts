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
