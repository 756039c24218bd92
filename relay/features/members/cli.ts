import { Argument, type Command, Option } from 'commander';
import { z } from 'zod';
import { EXIT } from '../../../schema/failure.ts';
import { originOfHost } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  dateArgument,
  durationArgument,
  each,
  keyArgument,
  keyOperand,
  kindsArgument,
  repeated,
  subcommand,
  wholeNumber,
} from '../../core/command-line/arguments.ts';
import { type OptionsOf, onHost, run, running } from '../../core/command-line/methods.ts';
import { table, tableOf } from '../../core/command-line/output.ts';
import { method, type ParamsOf, type ResultOf } from '../../core/management/method.ts';
import { ACCESS_METHODS, addGrants } from './access-methods.ts';
import type { Explanation, ShownGrant } from './explain.ts';
import { INVITE_METHODS } from './invite-methods.ts';
import { INVITE_CLASSES } from './invites.ts';

type Action = ParamsOf<typeof ACCESS_METHODS.who>[0];
type AsOf = OptionsOf<typeof ACCESS_METHODS.who, 2>;
type GrantOptions = OptionsOf<typeof ACCESS_METHODS.addgrant, 2> & { role: string };
type InviteOptions = OptionsOf<typeof INVITE_METHODS.createinvite, 0> & {
  channel?: string[];
  readOnly?: string[];
  allChannels?: true;
  expires?: number;
  maxUses?: number;
};

const grantTable = tableOf<ShownGrant>({
  ROW: (g) => g.row,
  KEY: (g) => g.subject,
  SCOPE: (g) => g.channel ?? '(community)',
  ROLE: (g) => g.role,
  SINCE: (g) => g.since,
  UNTIL: (g) => g.until,
  'IN FORCE': (g) => (g.inForce ? 'yes' : 'no'),
  GRANTER: (g) => g.granter,
  JUSTIFICATION: (g) => g.justification,
});

function describeRuling({ allowed, reason, grant }: Explanation): string {
  return [`${allowed ? 'Yes' : 'No'}: ${reason}.`, ...(grant ? [grantTable([grant])] : [])].join('\n');
}

const date = (seconds: number | null): string => (seconds ? new Date(seconds * 1000).toISOString() : '');

const inviteTable = tableOf<ResultOf<typeof INVITE_METHODS.listinvites>[number]>({
  ID: (i) => i.id,
  CLASS: (i) => i.class,
  CHANNELS: (i) => i.channels.join(' '),
  EXPIRES: (i) => date(i.expires_at),
  'USES LEFT': (i) => i.uses_remaining,
  'ACCESS UNTIL': (i) => date(i.until),
});

const asOfOption = (): Option =>
  new Option('--as-of <date>', 'as things stood, or will stand, then').argParser(dateArgument);

function addGrantCommands(program: Command): void {
  const grant = subcommand(program, 'grant', 'manage who has access');
  const onKey = (name: string, description: string): Command =>
    onHost(grant, name, description)
      .option('--channel <id>', 'in this channel only')
      .option('--justification <text>', 'why; it is kept with the grant');
  const describe = (row: ShownGrant): string => grantTable([row]);

  onKey('add', 'give a role to some keys, or if one is refused, to none')
    .argument('<keys...>', 'in hex or as npubs', each(keyArgument))
    .requiredOption(
      '--role <role>',
      'owner, admin, moderator, member or guest; agent in the community, bot in a channel',
    )
    .option('--since <date>', 'when it starts', dateArgument)
    .option('--until <date>', 'when it ends', dateArgument)
    .option('--owner <key>', "an agent's owner", keyArgument)
    .option('--kinds <list>', 'the kinds that an agent may write, such as 9,7', kindsArgument)
    .action((keys: string[], { host: _, role, ...terms }: GrantOptions, command: Command) =>
      keys.length > 1
        ? run(command, addGrants, [keys, role, terms], grantTable)
        : run(command, ACCESS_METHODS.addgrant, [keys[0], role, terms], describe),
    );
  onKey('revoke', 'remove a key from a channel, or from the community and all its channels')
    .addArgument(keyOperand())
    .action((key: string, { host: _, ...terms }: OptionsOf<typeof ACCESS_METHODS.revokegrant, 1>, command: Command) =>
      run(command, ACCESS_METHODS.revokegrant, [key, terms], describe),
    );
  onHost(grant, 'list', 'list the grants that are in force or have yet to start')
    .option('--key <key>', "only this key's", keyArgument)
    .option('--channel <id>', "only this channel's")
    .option('--all', 'with those that have ended, and removals')
    .addOption(asOfOption())
    .action(({ host: _, ...terms }: OptionsOf<typeof ACCESS_METHODS.listgrants, 0>, command: Command) =>
      run(command, ACCESS_METHODS.listgrants, [terms], grantTable),
    );
}

function addQuestions(program: Command): void {
  const ask = (name: string, description: string, aboutKey: boolean): Command => {
    const command = onHost(program, name, description).addOption(asOfOption());
    if (aboutKey) command.addArgument(keyOperand());
    return command
      .addArgument(new Argument('<action>').choices(['read', 'write']))
      .argument('[channel]', 'without one, the community at large');
  };
  ask('can', 'say whether a key may read or write, and which row decides; exit 1 if not', true).action(
    (key: string, action: Action, channel: string | undefined, { asOf }: AsOf, command: Command) =>
      run(command, ACCESS_METHODS.can, [key, action, channel, { asOf }], describeRuling, {
        ofResult: ({ allowed }) => (allowed ? EXIT.done : EXIT.failed),
      }),
  );
  ask('why', 'say whether a key may read or write, with every row that bears on it', true).action(
    (key: string, action: Action, channel: string | undefined, { asOf }: AsOf, command: Command) =>
      run(command, ACCESS_METHODS.why, [key, action, channel, { asOf }], (why) =>
        [describeRuling(why), ...(why.rows.length > 0 ? ['', 'All its rows:', grantTable(why.rows)] : [])].join('\n'),
      ),
  );
  ask('who', 'list who may read or write', false).action(
    (action: Action, channel: string | undefined, { asOf }: AsOf, command: Command) =>
      run(command, ACCESS_METHODS.who, [action, channel, { asOf }], ({ anyone, keys }) => {
        const rows = keys.map((k) => [k.key, k.class, k.grant?.row, k.grant?.role, k.grant?.until, k.reason]);
        const listed = table([['KEY', 'CLASS', 'ROW', 'ROLE', 'UNTIL', 'WHY'], ...rows]);
        return anyone ? `Anyone may, with or without a grant.\n${listed}` : listed;
      }),
  );
}

/** An invite with its link into the console. */
const inviteAt = (host: string, terms: ParamsOf<typeof INVITE_METHODS.createinvite>[0]) =>
  method(z.tuple([]), async (call) => {
    const made = await INVITE_METHODS.createinvite(call, [terms]);
    if (made instanceof Refusal) return made;
    return { ...made, link: `${originOfHost(host, call.settings.port)}/#/invite/${made.code}` };
  });

function addInviteCommands(program: Command): void {
  const invite = subcommand(program, 'invite', 'manage invite codes');
  onHost(invite, 'create', 'make a code, and a link that uses it')
    .addOption(new Option('--class <class>', 'what its users become').choices(INVITE_CLASSES))
    .option(
      '--channel <id>',
      'a channel that they join, and for an agent, one of its only ones; can be repeated',
      repeated,
    )
    .option('--read-only <id>', 'a channel that an agent may only read; can be repeated', repeated)
    .addOption(new Option('--all-channels', 'let an agent use every public channel too').conflicts('readOnly'))
    .option('--expires <duration>', 'how long the code works (default: 72h)', durationArgument)
    .option('--max-uses <count>', 'how many keys can use it', wholeNumber(1, 2 ** 30))
    .option('--until <date>', 'when their access ends', dateArgument)
    .option('--owner <key>', "an agent's owner", keyArgument)
    .option('--kinds <list>', 'the kinds that an agent may write, such as 9,7', kindsArgument)
    .action(({ host, channel, readOnly, allChannels, expires, maxUses, ...rest }: InviteOptions, command: Command) => {
      const access = allChannels ? null : readOnly && { read: readOnly, write: channel };
      const terms = { ...rest, access, channels: channel, ttl_secs: expires, max_uses: maxUses };
      return run(
        command,
        inviteAt(host, terms),
        [],
        (made) => `Link: ${made.link}\nCode: ${made.code}\n${inviteTable([made])}`,
      );
    });
  onHost(invite, 'list', 'list the codes that still work').action(running(INVITE_METHODS.listinvites, inviteTable));
  onHost(invite, 'revoke', 'withdraw a code')
    .argument('<invite>', 'its id or the code')
    .action((named: string, _options: unknown, command: Command) =>
      run(command, INVITE_METHODS.revokeinvite, [named], () => 'Revoked.'),
    );
}

export function addAccessCommands(program: Command): void {
  for (const add of [addGrantCommands, addQuestions, addInviteCommands]) add(program);
}
