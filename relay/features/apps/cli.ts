import { type Command, Option } from 'commander';
import { dateArgument, keyOperand, kindsArgument, repeated, subcommand } from '../../core/command-line/arguments.ts';
import { onHost, run, running } from '../../core/command-line/methods.ts';
import { tableOf } from '../../core/command-line/output.ts';
import type { ResultOf } from '../../core/management/method.ts';
import { AGENT_METHODS } from './agent-methods.ts';
import { describeAccess } from './describe.ts';
import { APP_METHODS } from './methods.ts';

interface InstallOptions {
  reads?: number[] | 'all';
  channel?: string[];
  readOnly?: string[];
  allChannels?: true;
  writes?: number[] | 'none';
  since?: number;
  until?: number | 'never';
  justification?: string;
}

const appTable = tableOf<ResultOf<typeof APP_METHODS.listapps>[number]>({
  KEY: (app) => app.subject,
  READS: (app) => app.interest?.kinds ?? 'all',
  CHANNELS: (app) => describeAccess(app),
  WRITES: (app) => (app.kinds?.length ? app.kinds : 'nothing'),
  SINCE: (app) => app.since,
  UNTIL: (app) => app.until,
  JUSTIFICATION: (app) => app.justification,
});

/** Parses an argument, unless it is this word. */
function unless(word: string, parse: (text: string) => unknown): (text: string) => unknown {
  return (text) => (text === word ? word : parse(text));
}

function withChannels(command: Command): Command {
  return command
    .option(
      '--channel <id>',
      'confine it to channels, of which it reads and writes this one; may be repeated',
      repeated,
    )
    .option('--read-only <id>', 'the same, for one that it only reads', repeated)
    .addOption(new Option('--all-channels', 'let it use every public channel').conflicts(['channel', 'readOnly']));
}

function accessOf({
  channel,
  readOnly,
  allChannels,
}: InstallOptions): { read?: string[]; write?: string[] } | null | undefined {
  return allChannels ? null : (channel ?? readOnly) && { read: readOnly, write: channel };
}

const agentTable = tableOf<ResultOf<typeof AGENT_METHODS.listagents>[number]>({
  KEY: (agent) => agent.subject,
  OWNER: (agent) => agent.owner ?? '(app)',
  STATE: (agent) => agent.state,
  CHANNELS: (agent) => describeAccess(agent),
  WRITES: (agent) => (agent.kinds?.length ? agent.kinds : 'nothing'),
  UNTIL: (agent) => agent.until,
});

function addAgentsCommands(program: Command): void {
  const agents = subcommand(program, 'agents', "see, confine and stop a community's agents and apps");
  const onKey = (name: string, description: string): Command =>
    onHost(agents, name, description).addArgument(keyOperand());
  onHost(agents, 'list', 'list them, with their owners and channels').action(
    running(AGENT_METHODS.listagents, agentTable),
  );
  withChannels(onKey('set', 'change the channels or the kinds that one may use'))
    .option('--writes <kinds>', 'the kinds that it may write, or "none"', unless('none', kindsArgument))
    .action((key: string, given: InstallOptions, command: Command) => {
      const terms = { access: accessOf(given), kinds: given.writes === 'none' ? [] : given.writes };
      return run(command, AGENT_METHODS.setagent, [key, terms], (grant) => `Its channels: ${describeAccess(grant)}.`);
    });
  onKey('stop', 'stop its reading and writing, and keep its grants').action(
    (key: string, _options: unknown, command: Command) =>
      run(command, AGENT_METHODS.stopagent, [key], () => `Stopped ${key}.`),
  );
  onKey('resume', 'let it go on').action((key: string, _options: unknown, command: Command) =>
    run(command, AGENT_METHODS.resumeagent, [key], () => `Resumed ${key}.`),
  );
}

export function addAppCommands(program: Command): void {
  addAgentsCommands(program);
  const app = subcommand(program, 'app', 'manage the programs that follow a community');
  const onKey = (name: string, description: string): Command =>
    onHost(app, name, description)
      .addArgument(keyOperand())
      .option('--justification <text>', 'why; it is kept with the grant');

  withChannels(onKey('install', 'make a key an app, or change the terms that are named'))
    .option(
      '--reads <kinds>',
      'the kinds in its feed, such as 9,7, or "all" (at first: all)',
      unless('all', kindsArgument),
    )
    .option(
      '--writes <kinds>',
      'the kinds that it may write, or "none" (at first: none)',
      unless('none', kindsArgument),
    )
    .option('--since <date>', 'when it starts', dateArgument)
    .option('--until <date>', 'when it ends, or "never"', unless('never', dateArgument))
    .action((key: string, given: InstallOptions, command: Command) => {
      const { reads, channel = [], readOnly = [], writes, since, until, justification } = given;
      const access = accessOf(given);
      const options = {
        interest: { kinds: reads === 'all' ? null : reads, channels: access && [...channel, ...readOnly] },
        access,
        kinds: writes === 'none' ? [] : writes,
        since,
        until: until === 'never' ? null : until,
        justification,
      };
      return run(command, APP_METHODS.installapp, [key, options], (grant) => appTable([grant]));
    });
  onHost(app, 'list', 'list the apps that are installed or have yet to start').action(
    running(APP_METHODS.listapps, appTable),
  );
  onKey('remove', 'end its access to the community and all its channels').action(
    (key: string, { justification }: { justification?: string }, command: Command) =>
      run(command, APP_METHODS.removeapp, [key, { justification }], () => `Removed ${key}.`),
  );
}
