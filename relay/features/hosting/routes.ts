import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { hostOfHeader } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { assetResponse, pageResponse } from '../../console/assets.ts';
import { networkOf } from '../../core/access/client-name.ts';
import { bindCommunity, chargeCall, type Environment } from '../../core/http/app.ts';
import type { HostBinder } from '../../core/tenants/host-binder.ts';
import { type Origin, readOrigin } from '../../core/tenants/origin.ts';
import { CORS_HEADERS, errorResponse, jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { hostingApi } from './api.ts';
import { deservesCertificate } from './domains.ts';
import type { Hosting } from './hosting.ts';
import { CALLBACK_PATH, callbackResponse } from './oidc.ts';

const REGISTER = '/console/#/register';

/** They come before the gate, since the hosting host need not be a community's. */
export function hostingRoutes(hosting: Hosting, gate: HostBinder): Hono<Environment> {
  const { pod, settings } = hosting;
  const app = new Hono<Environment>();
  app.onError((error) => Promise.reject(error));

  // The proxy asks at the pod's own address, so this answers for any Host. A request to the host would tell as much.
  app.get('/tls/ask', async ({ req }) => {
    const host = hostOfHeader(req.query('domain') ?? '');
    const approved = host !== undefined && (await pod.errors.guard(deservesCertificate(hosting, host)));
    if (approved instanceof Refusal) return refusalResponse(approved);
    return approved ? jsonResponse({ host }) : errorResponse(404, 'no community has this host');
  });

  const homeOf = ({ env }: Context<Environment>): Origin | undefined => {
    const origin = readOrigin(env.head, pod.settings.trustedProxies);
    return origin?.host === settings.host ? origin : undefined;
  };
  // Its visitors are in no community, so they have an account of their own.
  const holder = pod.budget.open('the hosting API');
  const atHome: MiddlewareHandler<Environment> = async (c, next) => {
    const origin = homeOf(c);
    if (!origin) return c.notFound();
    c.set('origin', origin);
    if (c.req.method === 'OPTIONS') return c.body(null, 204, CORS_HEADERS);
    return chargeCall(c, holder, networkOf(origin.address), next);
  };
  const pages: Record<string, (c: Context<Environment>) => Response | undefined | Promise<Response | undefined>> = {
    '/console/': ({ req }) => pageResponse(req.raw, pod.settings),
    '/console/:name': ({ req }) => assetResponse(req.raw, req.param('name') as string),
    '/register': (c) => c.redirect(REGISTER),
    [CALLBACK_PATH]: ({ req }) => callbackResponse(req.url, '/console/'),
    '/': async (c) => {
      if (!c.req.header('accept')?.includes('text/html')) return undefined;
      return (await pod.errors.guard(hosting.tenants.bind(settings.host))) ? undefined : c.redirect(REGISTER);
    },
  };
  for (const [path, page] of Object.entries(pages))
    app.get(path, async (c, next) => (homeOf(c) && (await page(c))) ?? next());

  app.use('/api/hosting/*', atHome);
  app.use('/api/community/*', bindCommunity(gate));
  app.route('/', hostingApi(hosting));
  return app;
}
