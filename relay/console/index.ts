import { Refusal } from '../../schema/reasons.ts';
import type { Feature } from '../core/feature.ts';
import { readOrigin } from '../core/tenants/origin.ts';
import { assetResponse, manifestResponse, pageResponse } from './assets.ts';
import { WATCH } from './changes.ts';

const wantsPage = (request: Request): boolean => request.headers.get('accept')?.includes('text/html') === true;

export const webConsole: Feature = {
  name: 'console',
  verbs: WATCH,
  // A closed or suspended community keeps its page, which says so, and from which people can fetch a key that they kept there.
  unboundRoutes(app, { pod, tenants }) {
    app.on('GET', ['/', '/console/:name'], async ({ req, env }, next) => {
      const name = req.param('name');
      const origin = (name || wantsPage(req.raw)) && readOrigin(env.head, pod.settings.trustedProxies);
      const tenant = origin && (await pod.errors.guard(tenants.bind(origin.host)));
      const state = tenant && !(tenant instanceof Refusal) ? tenant.view.community.state : 'active';
      if (state === 'active') return next();
      if (name) return assetResponse(req.raw, name) ?? next();
      const { body, headers } = pageResponse(req.raw, pod.settings);
      return new Response(body, { headers, status: state === 'deleted' ? 404 : 403 });
    });
  },
  routes(app, { pod }) {
    app.get('/', async ({ req }, next) => (wantsPage(req.raw) ? pageResponse(req.raw, pod.settings) : next()));
    /**
     * Gives the web app manifest, with which a browser installs the console.
     * @route GET /console/manifest.json
     * @who Anyone
     * @answer application/manifest+json
     */
    app.get('/console/manifest.json', (c) => {
      const { settings, hosts } = c.var.tenant.view.community;
      return manifestResponse(settings.name ?? hosts[0]);
    });
    /**
     * Gives one of the console's scripts, styles or icons.
     * @route GET /console/{name}
     * @who Anyone
     * @answer bytes
     */
    app.get('/console/:name', (c) => assetResponse(c.req.raw, c.req.param('name')) ?? c.notFound());
  },
};
