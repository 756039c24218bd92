import type { Feature } from '../core/feature.ts';
import { assetResponse, pageResponse } from './assets.ts';

export const webConsole: Feature = {
  name: 'console',
  routes(app, { pod }) {
    app.get('/', async ({ req }, next) =>
      req.header('accept')?.includes('text/html') ? pageResponse(req.raw, pod.settings) : next(),
    );
    app.get('/console/:name', (c) => assetResponse(c.req.raw, c.req.param('name')) ?? c.notFound());
  },
};
