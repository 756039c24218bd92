import type { Feature } from '../../core/feature.ts';
import { withCaller } from '../../core/http/app.ts';
import { addAppCommands } from './cli.ts';
import { postFeed } from './feed.ts';
import { APP_METHODS } from './methods.ts';

declare module '../../core/management/methods.ts' {
  interface Methods extends Readonly<typeof APP_METHODS> {}
}

export const apps: Feature = {
  name: 'apps',
  methods: APP_METHODS,
  routes(app, { lifecycle }) {
    const feed = withCaller((caller, input) => postFeed(caller, input, () => lifecycle.closedBecause), true);
    app.post('/feed', feed);
  },
  cli: addAppCommands,
};
