import type { Feature } from '../core/feature.ts';
import { assetResponse, pageResponse } from './assets.ts';

export const webConsole: Feature = {
  name: 'console',
  routes(app) {
    app.get('/', async ({ req, var: { tenant } }, next) =>
      req.header('accept')?.includes('text/html') ? pageResponse(req.raw, tenant.pod.settings) : next(),
    );
    app.get('/console/:name', (c) => assetResponse(c.req.raw, c.req.param('name')) ?? c.notFound());
  },
};
