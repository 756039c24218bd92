import { Command, type Option } from 'commander';
import { vi } from 'vitest';
import { code, page, sentence, table } from './markdown.ts';
import { required } from './source.ts';

/** The program parses its arguments as it loads, so that call is where it is caught. */
async function loadProgram(): Promise<Command> {
  const parsing = vi.spyOn(Command.prototype, 'parseAsync').mockResolvedValue(undefined);
  await import('../../cli/program.ts');
  const [program] = parsing.mock.contexts as Command[];
  parsing.mockRestore();
  return program;
}

const help = new Command().createHelp();
const pathOf = (command: Command): string =>
  [command.parent && pathOf(command.parent), command.name()].join(' ').trim();
const shown = (command: Command): Command[] => help.visibleCommands(command).filter((each) => each.parent);
const optionsOf = (command: Command): Option[] => command.options.filter(({ hidden }) => !hidden);
/** Help is plain text, in which these characters are no markup. */
const plain = (text: string): string =>
  sentence(text.replace(/\s+/g, ' ')).replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`));
const summaryOf = (command: Command) =>
  plain(required(command.description(), `${pathOf(command)} needs a description`));

function section(command: Command): string[] {
  const children = shown(command);
  const options = optionsOf(command);
  const usage = [
    pathOf(command),
    ...command.registeredArguments.map((each) => {
      const name = each.name() + (each.variadic ? '...' : '');
      return each.required ? `<${name}>` : `[${name}]`;
    }),
    ...options.filter(({ mandatory }) => mandatory).map(({ flags }) => flags),
  ];
  const rows = [
    ...help.visibleArguments(command).map((each) => [code(each.name()), plain(help.argumentDescription(each))]),
    ...options.map((each) => [
      code(each.flags),
      plain(
        required(each.description, `${pathOf(command)} ${each.flags} needs a description`) &&
          help.optionDescription(each),
      ),
    ]),
  ].filter(([flags, meaning]) => meaning && flags !== code('--host <host>'));
  const hasOptionalHost = options.some(({ long, mandatory }) => long === '--host' && !mandatory);
  return [
    `${command.parent.parent ? '###' : '##'} ${pathOf(command)}`,
    children.length > 0 ? '' : `\`\`\`\n${usage.join(' ')}${hasOptionalHost ? ' [--host <host>]' : ''}\n\`\`\``,
    summaryOf(command),
    rows.length > 0 ? table(['Argument or option', 'Meaning'], rows) : '',
    ...children.flatMap(section),
  ];
}

export async function commandsPage(): Promise<string> {
  const commands = shown(await loadProgram());
  return page(
    'Commands',
    `Every command takes \`--help\` and \`--json\`, and \`--host\` names the community that it acts on. Most commands read the
relay's [settings](settings.md) and reach its database directly, so whoever runs them is the operator and is bound by no
role. The [client commands](chat.md), such as \`chat\`, \`mcp\` and \`agent\`, connect with a key instead, and can do only what
that key may. [Communities](communities.md#the-command-line) explains how to write dates, and lists the exit statuses.`,
    table(
      ['Command', 'Purpose'],
      commands.map((each) => [`[${code(each.name())}](#meridian-${each.name()})`, summaryOf(each)]),
    ),
    commands.flatMap(section),
  );
}
