import { Kind } from '../../../schema/kinds.ts';
import { workflowTables } from '../../../subsystems/workflow/index.ts';
import type { Feature } from '../../core/feature.ts';
import { Caller } from '../../core/http/caller.ts';
import { addWorkflowCommands } from './cli.ts';
import { COMMANDS } from './commands.ts';
import { workflowConsumer } from './consumer.ts';
import { postHook } from './hooks.ts';
import { workflowJobs } from './jobs.ts';
import { WORKFLOW_METHODS } from './methods.ts';
import { inLiveChannel } from './post.ts';
import { workflowRecords } from './records.ts';

export const workflows: Feature<typeof WORKFLOW_METHODS> = {
  name: 'workflows',
  tables: workflowTables,
  kinds: { [Kind.workflow]: { local: true } },
  rules: [inLiveChannel],
  commands: COMMANDS,
  consumers: () => [workflowConsumer()],
  records: workflowRecords,
  jobs: workflowJobs,
  methods: WORKFLOW_METHODS,
  routes: (app, { pod }) =>
    app.post('/hooks/:id', (c) => {
      const caller = new Caller(c);
      return caller.respond(postHook(caller, c.req.param('id'), pod));
    }),
  cli: addWorkflowCommands,
};
