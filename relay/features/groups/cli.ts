import type { Command } from 'commander';
import { z } from 'zod';
import { type Channel, FLAGS, type Flags } from '../../../schema/channel.ts';
import { nowSeconds, type Tag } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { isDirect } from '../../core/access/can.ts';
import { grantRole, planOf } from '../../core/access/roles.ts';
import { nextChannel } from '../../core/admission/placement.ts';
import { keyArgument, subcommand } from '../../core/command-line/arguments.ts';
import { confirm, needTerminal } from '../../core/command-line/confirm.ts';
import { onHost, run, running } from '../../core/command-line/methods.ts';
import { tableOf } from '../../core/command-line/output.ts';
import { type MethodCall, method } from '../../core/management/method.ts';
import { NO_CHANNEL } from '../../core/management/params.ts';
import { edit, planDeletion } from './lifecycle.ts';

interface Options extends Partial<Flags> {
  name?: string;
  about?: string;
  slowMode?: string;
  archived?: boolean;
  justification?: string;
}

const FLAG_EFFECTS: Record<keyof Flags, string> = {
  private: 'only its members read, and unless --no-restricted is given, only they write',
  restricted: 'only its members write',
  hidden: 'only its members can find it',
  closed: 'joining needs an invite or approval',
};

function shown(channel: Channel) {
  const { id, name, about, archived } = channel;
  return { id, name, about, flags: FLAGS.filter((flag) => channel[flag]), archived };
}

const channelTable = tableOf<ReturnType<typeof shown>>({
  ID: ({ id }) => id,
  NAME: ({ name }) => name,
  FLAGS: ({ flags, archived }) => [...flags, ...(archived ? ['archived'] : [])].join(' '),
});

/** The edit that a kind 9002 with these options would make, so that it meets the same checks. */
function planEdit({ access: { view }, actor }: MethodCall, before: Channel, options: Options) {
  const flags = { ...before, ...(options.private && { restricted: true }), ...options };
  const values = { name: options.name, about: options.about, slow_mode: options.slowMode, archived: options.archived };
  const tags: Tag[] = [
    // With this tag, the flags that follow are all that it has.
    ['public'],
    ...FLAGS.filter((flag) => flags[flag]).map((flag): Tag => [flag]),
    ...Object.entries(values).flatMap(([name, value]): Tag[] => (value === undefined ? [] : [[name, String(value)]])),
  ];
  const content = options.justification ?? '';
  const event = { id: '', sig: '', pubkey: actor, kind: Kind.editGroup, created_at: nowSeconds(), tags, content };
  return edit({ view, actor, event }, before, false);
}

function existing({ access: { view } }: MethodCall, id: string): Channel | Refusal {
  const channel = view.channel(id);
  return channel && !channel.deleted && !isDirect(view, channel) ? channel : NO_CHANNEL;
}

/** Commits a plan about one channel, and prints that channel. */
function change(command: Command, id: string, plan: (call: MethodCall) => ReturnType<typeof edit>): Promise<void> {
  const act = method(z.tuple([]), async (call) => {
    const result = await call.act(() => plan(call));
    return result instanceof Refusal ? result : shown(call.access.view.channel(id) as Channel);
  });
  return run(command, act, [], (channel) => channelTable([channel]));
}

function create(id: string, { owner, ...options }: Options & { owner?: string }, command: Command): Promise<void> {
  return change(command, id, (call) => {
    const { view } = call.access;
    const channel = nextChannel(view, id);
    if (channel instanceof Refusal) return channel;
    const subject = owner ?? view.owner;
    if (!subject) throw new Failure(EXIT.usage, 'The community has no owner, so name one with --owner.');
    const plan = planEdit(call, channel, options);
    if (plan instanceof Refusal) return plan;
    const request = { view, actor: call.actor, subject, channel, justification: 'created the channel' };
    return planOf([grantRole(request, 'owner')], '', { channels: plan.channels, justification: plan.justification });
  });
}

function set(id: string, options: Options, command: Command): Promise<void> {
  return change(command, id, (call) => {
    const channel = existing(call, id);
    if (channel instanceof Refusal) return channel;
    if (channel.private && options.private === false && !options.justification?.trim())
      throw new Failure(EXIT.usage, 'That makes its whole history public. Say why with --justification.');
    return planEdit(call, channel, options);
  });
}

async function remove(id: string, { host, yes }: { host: string; yes?: true }, command: Command): Promise<void> {
  if (!yes) {
    needTerminal();
    await confirm(`Erase the channel ${JSON.stringify(id)} of ${host} and its events, for good?`);
  }
  const erase = method(z.tuple([]), (call) =>
    call.act(async () => {
      const channel = existing(call, id);
      if (channel instanceof Refusal) return channel;
      return { ...(await planDeletion(call.access, channel)), result: { id, deleted: true } };
    }),
  );
  await run(command, erase, [], () => 'Deleted. The relay erases its events in the background.');
}

const list = method(z.tuple([]), ({ access: { view } }) =>
  view.channels.filter((channel) => !channel.deleted && !isDirect(view, channel)).map(shown),
);

export function addChannelCommands(program: Command): void {
  const group = subcommand(program, 'channel', 'manage channels; grant add and revoke manage their members');
  const editing = (name: string, description: string): Command => {
    const command = onHost(group, name, description)
      .argument('<id>')
      .option('--name <text>', 'its name')
      .option('--about <text>', 'what it is for')
      .option('--slow-mode <seconds>', "the wait between one member's messages; 0 for none")
      .option('--justification <text>', 'why; it is kept with the change');
    for (const flag of FLAGS) command.option(`--${flag}`, FLAG_EFFECTS[flag]).option(`--no-${flag}`, 'the opposite');
    return command;
  };
  editing('create', 'create a channel')
    .option('--owner <key>', "its owner (default: the community's)", keyArgument)
    .action(create);
  editing('set', 'change a channel; what is not named stays')
    .option('--archived', 'keep it readable, and take no more posts')
    .option('--no-archived', 'take posts again')
    .action(set);
  onHost(group, 'list', 'list the channels, apart from direct ones').action(running(list, channelTable));
  onHost(group, 'delete', 'delete a channel and erase its events, for good')
    .argument('<id>')
    .option('--yes', 'do not ask first')
    .action(remove);
}
