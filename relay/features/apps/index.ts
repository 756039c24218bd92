import { appTables } from '../../../subsystems/apps/index.ts';
import type { Feature } from '../../core/feature.ts';
import { withCaller } from '../../core/http/calls.ts';
import { AGENT_METHODS } from './agent-methods.ts';
import { addAppCommands } from './cli.ts';
import { postFeed } from './feed.ts';
import { APP_METHODS } from './methods.ts';
import { postSharedFeed } from './shared-feed.ts';

const methods = { ...APP_METHODS, ...AGENT_METHODS };

export const apps: Feature<typeof methods> = {
  name: 'apps',
  tables: appTables,
  methods,
  routes(app, { lifecycle }) {
    const isClosing = (): unknown => lifecycle.closedBecause;
    app.post(
      '/feed',
      withCaller((caller, input) => postFeed(caller, input, isClosing), true),
    );
    app.post(
      '/feed/shared',
      withCaller((caller, input) => postSharedFeed(caller, input, isClosing), true),
    );
  },
  cli: addAppCommands,
};
