import { type Command, Option } from 'commander';
import {
  durationArgument,
  each,
  keyArgument,
  matching,
  parser,
  repeated,
  subcommand,
  wholeNumber,
} from '../../core/command-line/parsers.ts';
import { type AgentOptions, ASKERS, TOOLS } from './options.ts';

const WEEK_SECONDS = 7 * 86_400;
const upToAWeek = parser(
  'Give a week at most.',
  (text) => durationArgument(text) <= WEEK_SECONDS && durationArgument(text),
);
const name = matching(/^[\p{L}\p{N}_][\p{L}\p{N}_-]{0,39}$/u, 'Give up to 40 letters, digits, _ and -.');

export function addAgentCommand(program: Command): void {
  const timeout = (flags: string, description: string, minutes: number): Option =>
    new Option(flags, description).argParser(upToAWeek).default(minutes * 60, `${minutes}m`);
  subcommand(program, 'agent', 'run an ACP agent as a member, which answers when it is mentioned')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the agent, which speaks ACP on its standard input and output')
    .option('--name <name>', 'what it is called; without NOSTR_SECRET_KEY, each name has its own key', name)
    .option('--invite <code>', "an agent's invite, or its link")
    .option('--channel <channel>', 'keep it to this channel, when you first run it; can be repeated', repeated)
    .addOption(new Option('--from <who>', 'whose messages it answers').choices(ASKERS).default('members'))
    .option('--approver <key>', 'who may allow its tools, besides its owner; can be repeated', each(keyArgument))
    .addOption(new Option('--tools <access>', "give it `meridian mcp`'s tools").choices(TOOLS).default('none'))
    .option('--no-stream', 'post each answer once it is complete')
    .option('--parallel <count>', 'how many turns run at once', wholeNumber(1, 64), 4)
    .option('--program-turns <count>', 'how many turns in a row a program may start', wholeNumber(0, 10_000), 8)
    .addOption(timeout('--timeout <duration>', 'how long a turn may take', 60))
    .addOption(timeout('--approval-timeout <duration>', 'how long an approval waits', 15))
    .action(async (command: string[], options: AgentOptions) => (await import('./run.ts')).runAgent(command, options));
}
