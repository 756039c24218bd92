import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Community, type CommunitySettings, MODES, type Mode } from '../../schema/community.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { OPERATOR } from '../../schema/grants.ts';
import { LIMIT_NAMES, type Limits, limitsSchema } from '../../schema/limits.ts';
import { openBlobs } from '../../subsystems/blobs/index.ts';
import type { CommunityChange } from '../../subsystems/store/index.ts';
import { removeLapsed } from '../core/access/roles.ts';
import { hostArgument, keyArgument, parser, subcommand, wholeNumber } from '../core/command-line/arguments.ts';
import { fieldTable, print, table } from '../core/command-line/output.ts';
import { accessOf, findCommunity, openAccess, type Session, withSession } from '../core/command-line/session.ts';
import { link } from '../core/management/community-methods.ts';
import { addHost, close, erase, removeHost, resume, suspend } from '../core/tenants/changes.ts';
import { createCommunity } from '../core/tenants/create.ts';
import { addMoveOptions } from '../ops/shards/cli.ts';
import { FEATURES } from '../relay.ts';

interface SetOptions extends Omit<CommunitySettings, 'limits'> {
  mode?: Mode;
  limit?: Partial<Limits>;
}

function limitArgument(text: string, earlier: Partial<Limits> | undefined): Partial<Limits> {
  const [name, value] = text.split('=');
  const limit = limitsSchema.safeParse({ [name]: value ?? '' });
  if (limit.success) return { ...earlier, ...limit.data };
  throw new InvalidArgumentError(`Give NAME=NUMBER, with a name from: ${LIMIT_NAMES.join(', ')}.`);
}

const linkArgument = parser('Give an http or https URL.', (text) => link.safeParse(text).success && text);

function summary({ hosts: [host, ...aliases], mode, state, self, createdAt, eraseAt }: Community): object {
  return { host, aliases, mode, state, self, createdAt: createdAt.toISOString(), eraseAt: eraseAt?.toISOString() };
}

async function show(session: Session, command: Command, { id }: Community): Promise<void> {
  const { community, owner, limits } = (await accessOf(session, id)).view;
  const details = {
    ...summary(community),
    shard: session.store.router(id).shard.name,
    owner,
    ...community.settings,
    limits,
  };
  // After a change, two dozen default limits would push what changed off the screen.
  const listed = Object.entries(limits).filter(
    ([name]) => command.name() === 'show' || name in (community.settings.limits ?? {}),
  );
  print(command, details, ({ limits: _, ceilings, ...rest }) =>
    fieldTable({ ...rest, ...Object.fromEntries(listed), storedMb: ceilings?.storedMb }),
  );
}

function change(
  command: Command,
  host: string,
  decide: (community: Community, session: Session) => CommunityChange,
): Promise<void> {
  return withSession(async (session) => {
    const { id } = await findCommunity(session, host);
    await show(session, command, await session.store.directory.change(id, (community) => decide(community, session)));
  });
}

function set({ mode, limit, ...texts }: SetOptions, community: Community, { settings }: Session): CommunityChange {
  for (const name of LIMIT_NAMES) {
    const own = community.settings.ceilings?.[name];
    if (own && (limit?.[name] ?? 0) > own)
      throw new Failure(EXIT.failed, `${name} may be ${own} at most. The hosting API raises that ceiling.`);
    if ((limit?.[name] ?? 0) <= settings.ceilings[name]) continue;
    throw new Failure(EXIT.failed, `${name} may be ${settings.ceilings[name]} at most. MERIDIAN_CEILINGS raises that.`);
  }
  const all = { ...community.settings, ...texts, limits: { ...community.settings.limits, ...limit } };
  const kept = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== ''));
  return { mode: mode ?? community.mode, settings: kept };
}

/** Opening a community must not hand its private channels back to a guest whose time ran out. */
function beforeOpening(host: string): Promise<unknown> {
  return withSession(async (session) => {
    const access = await openAccess(session, host);
    return access.change(OPERATOR, () => {
      const grants = access.view.community.mode === 'members' ? removeLapsed(access.view) : [];
      return { grants, idle: grants.length === 0, result: undefined };
    });
  });
}

async function create(command: Command, host: string, owner: string, mode: Mode): Promise<void> {
  await withSession(async (session) => {
    const { store, database } = session;
    const [taken] = await store.directory.find([host]);
    if (taken?.state === 'deleted') {
      throw new Failure(
        EXIT.failed,
        `${host} belongs to a deleted community. Free it with: meridian community delete ${host} --now`,
      );
    }
    const community = await createCommunity(store.directory, database.secret, { hosts: [host], mode, owner });
    await show(session, command, community);
  });
}

function eraseNow(command: Command, host: string): Promise<void> {
  return withSession(async (session) => {
    const { id, self } = await findCommunity(session, host);
    const router = session.store.router(id);
    await erase(session.store.directory, id);
    await session.keyring.purge(router.shard, { id, self }).catch((error: Error) => console.error(error.message));
    // A relay would get to the objects too, but none may be running.
    const blobs = session.settings.blobs && (await openBlobs(session.settings.blobs));
    await blobs?.purge({ id, self }).finally(blobs.close);
    print(command, { host, state: 'erased' }, () => `Erased ${host}.`);
  });
}

export function addCommunityCommands(program: Command): void {
  const group = subcommand(program, 'community', 'manage the communities of this deployment');
  const modeOption = (): Option => new Option('--mode <mode>', 'who may read and write').choices(MODES);
  const onHost = (name: string, description: string): Command =>
    subcommand(group, name, description).argument('<host>', 'a host of the community', hostArgument);

  onHost('create', 'create a community')
    .requiredOption('--owner <pubkey>', "the owner's key, in hex or as an npub", keyArgument)
    .addOption(modeOption().default('members'))
    .action((host: string, { owner, mode }: { owner: string; mode: Mode }, command: Command) =>
      create(command, host, owner, mode),
    );
  subcommand(group, 'list', 'list the communities').action((_options: unknown, command: Command) =>
    withSession(async ({ store }) => {
      const all = await store.directory.list();
      const rows = all.map(({ hosts, mode, state }) => [hosts[0], mode, state, hosts.slice(1).join(' ')]);
      print(command, all.map(summary), () => table([['HOST', 'MODE', 'STATE', 'ALIASES'], ...rows]));
    }),
  );
  onHost('show', 'show its settings and limits').action((host: string, _options: unknown, command: Command) =>
    withSession(async (session) => show(session, command, await findCommunity(session, host))),
  );
  const setting = onHost('set', 'change its settings; an empty text clears one')
    .addOption(modeOption())
    .option('--name <text>', 'the name in NIP-11')
    .option('--description <text>', 'the description in NIP-11')
    .option('--icon <url>', 'the icon in NIP-11')
    .option('--banner <url>', 'the banner in NIP-11', linkArgument)
    .option('--contact <uri>', 'the contact in NIP-11')
    .option('--admin-key <pubkey>', 'the pubkey in NIP-11', (text) => text && keyArgument(text))
    .option('--terms-of-service <url>', 'the terms of service in NIP-11', linkArgument)
    .option('--privacy-policy <url>', 'the privacy policy in NIP-11', linkArgument)
    .option('--eose-hints', "send NIP-67's hints to every client")
    .option('--no-eose-hints', 'send them only to a client that asks')
    .option('--min-pow <bits>', 'the NIP-13 difficulty that events need', wholeNumber(0, 256))
    .option('--limit <name=number>', 'a limit; can be repeated', limitArgument)
    .action(async (host: string, options: SetOptions, command: Command) => {
      if (options.mode && options.mode !== 'members') await beforeOpening(host);
      await change(command, host, (community, session) => set(options, community, session));
    });
  for (const option of FEATURES.flatMap(({ settingOptions = [] }) => settingOptions)) setting.addOption(option);
  onHost('alias', 'give it another host')
    .argument('<alias>', 'the other host', hostArgument)
    .option('--remove', 'take that host away')
    .action((host: string, name: string, { remove }: { remove?: true }, command: Command) =>
      change(command, host, (community) => (remove ? removeHost : addHost)(community, name)),
    );
  onHost('suspend', 'close its connections and refuse new ones').action((host: string, _: unknown, command: Command) =>
    change(command, host, suspend),
  );
  onHost('resume', 'undo suspend, or delete within its grace period').action(
    (host: string, _: unknown, command: Command) => change(command, host, resume),
  );
  addMoveOptions(onHost('move', 'move it to another shard while it is in use'));
  onHost('delete', 'close it, and erase everything in it after a grace period')
    .option('--now', 'erase it now, for good')
    .action((host: string, { now }: { now?: true }, command: Command) =>
      now
        ? eraseNow(command, host)
        : change(command, host, (community, { settings }) => close(community, settings.deleteGraceSeconds)),
    );
}
