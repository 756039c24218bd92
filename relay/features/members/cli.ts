import { Argument, type Command, Option } from 'commander';
import { EXIT } from '../../../schema/failure.ts';
import { readJson } from '../../../schema/json.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  dateArgument,
  durationArgument,
  keyArgument,
  keyOperand,
  kindsArgument,
  repeated,
} from '../../core/command-line/arguments.ts';
import { type Options, onHost, run } from '../../core/command-line/methods.ts';
import { table } from '../../core/command-line/output.ts';
import type { Explanation, ShownGrant } from './explain.ts';
import type { ShownInvite } from './invite-methods.ts';
import { INVITE_CLASSES } from './invites.ts';

function grantTable(grants: readonly ShownGrant[]): string {
  const rows = grants.map((g) => [
    g.row,
    g.subject,
    g.channel ?? '(community)',
    g.role,
    g.since,
    g.until,
    g.inForce ? 'yes' : 'no',
    g.granter,
    g.justification,
  ]);
  return table([['ROW', 'KEY', 'SCOPE', 'ROLE', 'SINCE', 'UNTIL', 'IN FORCE', 'GRANTER', 'JUSTIFICATION'], ...rows]);
}

function describeRuling({ allowed, reason, grant }: Explanation): string {
  return [`${allowed ? 'Yes' : 'No'}: ${reason}.`, ...(grant ? [grantTable([grant])] : [])].join('\n');
}

function inviteTable(invites: readonly ShownInvite[]): string {
  const date = (seconds: number | null): string => (seconds ? new Date(seconds * 1000).toISOString() : '');
  const rows = invites.map((i) => [
    i.id,
    i.class,
    i.channels.join(' '),
    date(i.expires_at),
    i.uses_remaining,
    date(i.until),
  ]);
  return table([['ID', 'CLASS', 'CHANNELS', 'EXPIRES', 'USES LEFT', 'ACCESS UNTIL'], ...rows]);
}

const asOfOption = (): Option =>
  new Option('--as-of <date>', 'as things stood, or will stand, then').argParser(dateArgument);

function addGrantCommands(program: Command): void {
  const grant = program.command('grant').description('manage who has access');
  const onKey = (name: string, description: string): Command =>
    onHost(grant, name, description)
      .addArgument(keyOperand())
      .option('--channel <id>', 'in this channel only')
      .option('--justification <text>', 'why; it is kept with the grant');
  const describe = (row: ShownGrant): string => grantTable([row]);

  onKey('add', 'give a role')
    .requiredOption(
      '--role <role>',
      'owner, admin, moderator, member or guest; agent in the community, bot in a channel',
    )
    .option('--since <date>', 'when it starts', dateArgument)
    .option('--until <date>', 'when it ends', dateArgument)
    .option('--owner <key>', "an agent's owner", keyArgument)
    .option('--kinds <list>', 'the kinds that an agent may write, such as 9,7', kindsArgument)
    .action(async (key: string, { host: _, role, ...terms }: Options, command: Command) => {
      await run(command, 'addgrant', [key, role, terms], describe);
    });
  onKey('revoke', 'remove a key from a channel, or from the community and all its channels').action(
    async (key: string, { host: _, ...terms }: Options, command: Command) => {
      await run(command, 'revokegrant', [key, terms], describe);
    },
  );
  onHost(grant, 'list', 'list the grants that are in force or have yet to start')
    .option('--key <key>', "only this key's", keyArgument)
    .option('--channel <id>', "only this channel's")
    .option('--all', 'with those that have ended, and removals')
    .addOption(asOfOption())
    .action(async ({ host: _, ...terms }: Options, command: Command) => {
      await run(command, 'listgrants', [terms], grantTable);
    });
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
    async (key: string, action: string, channel: string | undefined, { asOf }: Options, command: Command) => {
      const { allowed } = await run(command, 'can', [key, action, channel, { asOf }], describeRuling);
      if (!allowed) process.exitCode = EXIT.failed;
    },
  );
  ask('why', 'the same, with every row of the key that bears on it', true).action(
    async (key: string, action: string, channel: string | undefined, { asOf }: Options, command: Command) => {
      const describe = (why: Explanation & { rows: ShownGrant[] }): string =>
        [describeRuling(why), ...(why.rows.length > 0 ? ['', 'All its rows:', grantTable(why.rows)] : [])].join('\n');
      await run(command, 'why', [key, action, channel, { asOf }], describe);
    },
  );
  ask('who', 'list who may read or write', false).action(
    async (action: string, channel: string | undefined, { asOf }: Options, command: Command) => {
      await run(
        command,
        'who',
        [action, channel, { asOf }],
        ({ anyone, keys }: { anyone: boolean; keys: Explanation[] }) => {
          const rows = keys.map(({ key, class: participant, grant, reason }) => [
            key,
            participant,
            grant?.row,
            grant?.role,
            grant?.until,
            reason,
          ]);
          const listed = table([['KEY', 'CLASS', 'ROW', 'ROLE', 'UNTIL', 'WHY'], ...rows]);
          return anyone ? `Anyone may, with or without a grant.\n${listed}` : listed;
        },
      );
    },
  );
}

function addInviteCommands(program: Command): void {
  const invite = program.command('invite').description('manage invite codes');
  onHost(invite, 'create', 'make a code')
    .addOption(new Option('--class <class>', 'what its users become').choices(INVITE_CLASSES))
    .option('--channel <id>', 'a channel that they join; can be repeated', repeated)
    .option('--expires <duration>', 'how long the code works (default: 72h)', durationArgument)
    .option('--max-uses <count>', 'how many keys can use it', Number)
    .option('--until <date>', 'when their access ends', dateArgument)
    .option('--owner <key>', "an agent's owner", keyArgument)
    .option('--kinds <list>', 'the kinds that an agent may write, such as 9,7', kindsArgument)
    .action(async (options: Options, command: Command) => {
      const terms = {
        class: options.class,
        channels: options.channel,
        ttl_secs: options.expires,
        max_uses: options.maxUses,
        until: options.until,
        owner: options.owner,
        kinds: options.kinds,
      };
      await run(
        command,
        'createinvite',
        [terms],
        (made: ShownInvite & { code: string }) => `Code: ${made.code}\n${inviteTable([made])}`,
      );
    });
  onHost(invite, 'list', 'list the codes that still work').action(async (_options: Options, command: Command) => {
    await run(command, 'listinvites', [], inviteTable);
  });
  onHost(invite, 'revoke', 'withdraw a code')
    .argument('<invite>', 'its id or the code')
    .action(async (named: string, _options: Options, command: Command) => {
      await run(command, 'revokeinvite', [named], () => 'Revoked.');
    });
}

/** A parameter is JSON if it reads as such, and otherwise text. */
function parameterArgument(text: string, earlier: unknown[] = []): unknown[] {
  const value = /^[0-9a-f]{64}$/.test(text) ? text : readJson(Buffer.from(text));
  return [...earlier, value instanceof Refusal ? text : value];
}

/** Also the way back in for an owner who has blocked their own address. */
function addManageCommand(program: Command): void {
  onHost(program, 'manage', 'call any NIP-86 method as the operator')
    .argument('<method>', 'such as banpubkey; supportedmethods lists them')
    .argument('[params...]', 'text, or JSON', parameterArgument)
    .action(async (name: string, params: unknown[], _options: Options, command: Command) => {
      await run(command, name, params, (result) => JSON.stringify(result, null, 2));
    });
}

export function addAccessCommands(program: Command): void {
  for (const add of [addGrantCommands, addQuestions, addInviteCommands, addManageCommand]) add(program);
}
