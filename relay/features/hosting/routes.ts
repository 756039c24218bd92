import type { MiddlewareHandler } from 'hono';
import { hostOfHeader } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { assetResponse, pageResponse } from '../../console/assets.ts';
import { networkOf } from '../../core/access/client-name.ts';
import { Caller } from '../../core/http/caller.ts';
import { bindCommunity, enterCall } from '../../core/http/calls.ts';
import type { App, Environment, RouteContext, RouteServices } from '../../core/http/slots.ts';
import { type Origin, readOrigin } from '../../core/tenants/origin.ts';
import { CORS_HEADERS, errorResponse, jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { addHostingApi } from './api.ts';
import { deservesCertificate } from './domains.ts';
import { hostingOf } from './hosting.ts';
import { getName } from './names.ts';
import { CALLBACK_PATH, callbackResponse } from './oidc.ts';
import { addStaffRoutes } from './staff-routes.ts';

const REGISTER = '/console/#/register';

/** The hosting API and its pages. The hosting host need not be a community's. */
export function addHostingRoutes(app: App, services: RouteServices): void {
  const { tenants, binder } = services;
  const hosting = hostingOf(tenants);
  if (!hosting) return;
  const { pod, settings } = hosting;

  /**
   * Tells a proxy whether a host deserves a certificate. The proxy asks at the pod's own address, so it takes any Host.
   * @route GET /tls/ask
   * @who Anyone, since a request to that host would tell as much
   * @query domain The host that the certificate would be for.
   */
  app.get('/tls/ask', async ({ req }) => {
    const host = hostOfHeader(req.query('domain') ?? '');
    const approved = host !== undefined && (await pod.errors.guard(deservesCertificate(hosting, host)));
    if (approved instanceof Refusal) return refusalResponse(approved);
    return approved ? jsonResponse({ host }) : errorResponse(404, 'no community has this host');
  });

  const homeOf = ({ env }: RouteContext): Origin | undefined => {
    const origin = readOrigin(env.head, pod.settings.trustedProxies);
    return origin?.host === settings.host ? origin : undefined;
  };
  // Its visitors are in no community, so they have an account of their own.
  const holder = pod.budget.open('the hosting API');
  const atHome: MiddlewareHandler<Environment> = async (c, next) => {
    const origin = homeOf(c);
    if (!origin) return c.notFound();
    if (c.req.method === 'OPTIONS') return c.body(null, 204, CORS_HEADERS);
    return enterCall(c, { origin }, holder, networkOf(origin.address), next);
  };
  const pages: Record<string, (c: RouteContext) => Response | undefined | Promise<Response | undefined>> = {
    /**
     * Gives the console's page at the hosting host.
     * @route GET /console
     * @who Anyone
     * @answer text/html
     */
    '/console': ({ req }) => pageResponse(req.raw, pod.settings),
    '/console/:name': ({ req }) => assetResponse(req.raw, req.param('name') as string),
    /**
     * Redirects to the registration page, or to the operator's, at the hosting host.
     * @route GET /register /operator
     * @who Anyone
     * @status 302
     */
    '/register': (c) => c.redirect(REGISTER),
    '/operator': (c) => c.redirect('/console/#/operator'),
    [CALLBACK_PATH]: ({ req }) => callbackResponse(req.url, '/console/'),
    '/': async (c) => {
      if (!c.req.header('accept')?.includes('text/html')) return undefined;
      return (await pod.errors.guard(hosting.tenants.bind(settings.host))) ? undefined : c.redirect(REGISTER);
    },
  };
  for (const [path, page] of Object.entries(pages))
    app.get(path, async (c, next) => (homeOf(c) && (await page(c))) ?? next());

  app.use('/api/hosting/*', atHome);
  // An owner's key may be kept for the community's own origin alone, so what an owner closed is reopened there too.
  const bind = bindCommunity(binder);
  app.use('/api/community/*', async (c, next) => {
    const origin = readOrigin(c.env.head, pod.settings.trustedProxies);
    const tenant = origin && (await pod.errors.guard(tenants.bind(origin.host)));
    if (!origin || tenant instanceof Refusal || !tenant?.view.community.settings.closedBy) return bind(c, next);
    return enterCall(c, { tenant, origin }, holder, networkOf(origin.address), next);
  });
  addHostingApi(app, hosting, services);
}

/** What every community has, with or without the hosting API: NIP-05 names and staff sign-in. */
export function addCommunityRoutes(app: App, { pod }: RouteServices): void {
  /**
   * Resolves one [NIP-05 name](hosting.md#nip-05-names).
   * @route GET /.well-known/nostr.json
   * @who Anyone
   * @query name The name to resolve.
   * @answer relay/features/hosting/names.ts#FoundNames
   */
  app.get('/.well-known/nostr.json', (c) => {
    const caller = new Caller(c);
    return caller.respond(getName(caller, c.req.query('name')));
  });
  /**
   * Takes the browser back from an OpenID Connect issuer to the console.
   * @route GET /oidc/callback
   * @who Anyone
   * @status 303
   */
  app.get(CALLBACK_PATH, (c) => callbackResponse(c.req.url));
  addStaffRoutes(app, pod);
}
