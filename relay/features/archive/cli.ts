import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ArchiveError, DamagedSegment } from '../../../schema/archive.ts';
import type { Community } from '../../../schema/community.ts';
import { isKind } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  hostArgument,
  kindsArgument,
  matching,
  parser,
  subcommand,
  wholeNumber,
} from '../../core/command-line/arguments.ts';
import { onHost } from '../../core/command-line/methods.ts';
import { fieldTable, print, table } from '../../core/command-line/output.ts';
import { withProgress } from '../../core/command-line/progress.ts';
import { findCommunity, type Session, withSession } from '../../core/command-line/session.ts';
import { type OwnBucket, standaloneKeyring } from '../../runtime/archive/keyring.ts';
import {
  type Days,
  needsFirstKey,
  type RetentionChange,
  restarting,
  retentionOf,
  startGeneration,
  withRetention,
} from './retention.ts';
import { archiveOf, takeTurn } from './upkeep.ts';

interface SetOptions {
  hot?: Days;
  keep?: Days;
  keepKind?: RetentionChange['keepKinds'];
  keepSize?: RetentionChange['keepMb'];
  bucket?: string;
  endpoint?: string;
  region: string;
  sharedBucket?: true;
}

const DAYS_IN: Record<string, number> = { h: 1 / 24, d: 1, w: 7, y: 365 };
const WAIT_MS = 200;

function daysArgument(text: string): Days {
  const word = text.trim().toLowerCase();
  if (word === 'forever') return word;
  const [, count, unit] = /^(\d{1,6}(?:\.\d+)?) ?([hdwy])$/.exec(word) ?? [];
  if (Number(count) > 0) return Number(count) * DAYS_IN[unit];
  throw new InvalidArgumentError('Give hours, days, weeks or years above 0, such as 36h, 90d, 6w or 2y, or "forever".');
}

function keepKindArgument(text: string, earlier: SetOptions['keepKind'] = []): SetOptions['keepKind'] {
  const [, listed = '', age] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  const kinds = kindsArgument(listed);
  if (!kinds.every(isKind)) throw new InvalidArgumentError('Give kinds and an age, such as 7=30d or 1,6=forever.');
  const days = age === 'default' ? age : daysArgument(age);
  return [...earlier, ...kinds.map((kind) => ({ kind, days }) as const)];
}

const MEGABYTES_IN: Record<string, number> = { m: 1, g: 1024, t: 1024 ** 2 };

const sizeArgument = parser('Give a size from 1MB up, such as 500MB or 20GB, or "unlimited".', (text) => {
  const word = text.trim().toLowerCase();
  if (word === 'unlimited') return word;
  const [, count, unit] = /^(\d{1,6}(?:\.\d+)?) ?([mgt])(?:i?b)?$/.exec(word) ?? [];
  const megabytes = Math.floor(Number(count) * MEGABYTES_IN[unit]);
  return megabytes >= 1 && megabytes;
});

const segmentArgument = wholeNumber(1, 999_999_999, "Give a segment's number.");
const bucketArgument = matching(/^[\w.-]{3,255}$/, 'Give the name of a bucket.');

const endpointArgument = parser('Give an http:// or https:// URL, without credentials.', (text) => {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? text : undefined;
});

/** Secrets come from the environment, since other users can see a command's arguments. */
function ownBucket({ bucket, endpoint, region }: SetOptions): OwnBucket | undefined {
  if (endpoint && !bucket) throw new Failure(EXIT.usage, '--endpoint goes with --bucket.');
  if (!bucket) return undefined;
  const accessKeyId = process.env.MERIDIAN_ARCHIVE_ACCESS_KEY_ID;
  const secretAccessKey = process.env.MERIDIAN_ARCHIVE_SECRET_ACCESS_KEY;
  if (accessKeyId && secretAccessKey)
    return { bucket, endpoint, region, credentials: { accessKeyId, secretAccessKey } };
  throw new Failure(
    EXIT.config,
    '--bucket needs MERIDIAN_ARCHIVE_ACCESS_KEY_ID and MERIDIAN_ARCHIVE_SECRET_ACCESS_KEY.',
  );
}

async function begin(session: Session, community: Community, bucket: OwnBucket | undefined): Promise<number> {
  const { keyring, settings, store } = session;
  if (!bucket && !settings.blobs) {
    throw new Failure(EXIT.config, 'This cluster has no object store. Set MERIDIAN_S3_BUCKET, or give --bucket.');
  }
  const generation = await startGeneration(keyring, archiveOf(store, community), community, bucket);
  if (generation) return generation;
  throw new Failure(EXIT.tryLater, 'Another command has just started a generation. Try again.');
}

async function set(session: Session, community: Community, options: SetOptions): Promise<void> {
  const { store } = session;
  const archive = archiveOf(store, community);
  const { hot: hotDays, keep: keepDays, keepKind: keepKinds, keepSize: keepMb } = options;
  const change = ({ settings: before }: Community) => {
    const settings = withRetention(before, { hotDays, keepDays, keepKinds, keepMb });
    if (settings instanceof Refusal) throw new Failure(EXIT.usage, `Nothing was changed: ${settings.cause}.`);
    return { settings };
  };
  // A refusal must come before a key is made.
  change(community);
  const bucket = ownBucket(options);
  if (bucket || options.sharedBucket || (await needsFirstKey(archive, hotDays)))
    await begin(session, community, bucket);
  await restarting(archive, () => store.directory.change(community.id, change));
}

async function run({ store, settings, database }: Session, community: Community): Promise<void> {
  const keyring = standaloneKeyring(settings, () => database.secret, store);
  const archive = archiveOf(store, community);
  const { keepDays, keepKinds, keepMb } = community.settings;
  if ((await archive.generations()).length === 0 && !(keepDays ?? keepKinds ?? keepMb)) return;
  let steps = 0;
  const work = async (): Promise<void> => {
    await archive.restart();
    for (let turn = 'more'; turn !== 'done'; ) {
      turn = await takeTurn(store, keyring, community.id);
      if (turn === 'taken') await sleep(WAIT_MS);
      else steps++;
    }
  };
  await withProgress(() => steps, 'steps', work());
}

/** Gives up the events of a segment that is lost for good, so that queries go on and the events can be sent again. */
async function abandon(
  { store, settings, database }: Session,
  community: Community,
  { segment: number }: { segment: number },
): Promise<void> {
  const archive = archiveOf(store, community);
  const segment = await archive.segment(number);
  if (!segment) throw new Failure(EXIT.failed, `There is no segment ${number}.`);
  const { segments } = standaloneKeyring(settings, () => database.secret, store);
  const read = await segments.entries(segment).catch((error: unknown) => {
    if (!(error instanceof DamagedSegment)) throw error;
  });
  // A rewrite takes an object away too.
  if (read || (await archive.segment(number))?.object !== segment.object)
    throw new Failure(EXIT.failed, `Segment ${number} is not damaged, so it was kept.`);
  await archive.lapse([...(await archive.keptIn(segment))]);
}

async function show(session: Session, command: Command, host: string): Promise<void> {
  const community = await findCommunity(session, host);
  const archive = archiveOf(session.store, community);
  const generations = await archive.generations();
  const current = generations.at(-1);
  const own = current && session.keyring.bucketOf(current);
  const details = {
    ...retentionOf(community.settings),
    bucket: own?.bucket,
    endpoint: own?.endpoint,
    generations: generations.map(({ generation }) => generation),
    ...(await archive.status()),
  };
  print(command, details, () =>
    fieldTable({ ...details, keepKinds: details.keepKinds?.map(({ kind, days }) => `${kind}=${days}`).join(' ') }),
  );
}

async function rotate(session: Session, command: Command, host: string | undefined): Promise<void> {
  const { store, keyring } = session;
  const rotated: { host: string; generation: number }[] = [];
  const failed: string[][] = [];
  for (const community of host ? [await findCommunity(session, host)] : await store.directory.list()) {
    const current = (await archiveOf(store, community).generations()).at(-1);
    if (!current && host) throw new Failure(EXIT.failed, `${host} has no archive, so it has no key to rotate.`);
    if (!current || (!host && community.state === 'deleted')) continue;
    try {
      rotated.push({
        host: community.hosts[0],
        generation: await begin(session, community, keyring.bucketOf(current)),
      });
    } catch (error) {
      // One community's bucket must not keep the others on their old keys.
      if (host || !(error instanceof ArchiveError || error instanceof Failure)) throw error;
      failed.push([community.hosts[0], error.message]);
    }
  }
  print(command, rotated, () => table([['HOST', 'GENERATION'], ...rotated.map(Object.values)]));
  if (failed.length > 0) throw new Failure(EXIT.tryLater, `These still have their old keys:\n${table(failed)}`);
}

export function addArchiveCommands(program: Command): void {
  const group = subcommand(program, 'archive', 'move old history out of Postgres, and limit how long it is kept');
  const add = <Options>(
    name: string,
    description: string,
    act?: (session: Session, community: Community, options: Options) => Promise<void>,
  ): Command =>
    onHost(group, name, description).action((options: Options & { host: string }, command: Command) =>
      withSession(async (session) => {
        await act?.(session, await findCommunity(session, options.host), options);
        await show(session, command, options.host);
      }),
    );

  add('set', 'change its settings', set)
    .option('--hot <age>', 'archive older events: 90d, 2y, or forever', daysArgument)
    .option('--keep <age>', 'erase older events, for good: 90d, 2y, or forever', daysArgument)
    .option(
      '--keep-kind <kinds=age>',
      'the same for some kinds: 7=30d, 1,6=forever or 7=default; can be repeated',
      keepKindArgument,
    )
    .option(
      '--keep-size <size>',
      'erase the oldest events beyond this size, for good: 20GB, or unlimited',
      sizeArgument,
    )
    .option('--bucket <name>', 'keep the archive in an S3 bucket of its own', bucketArgument)
    .option('--endpoint <url>', "that bucket's server, unless it is Amazon's", endpointArgument)
    .option('--region <name>', "that bucket's region", 'us-east-1')
    .addOption(new Option('--shared-bucket', "keep it in the deployment's object store again").conflicts('bucket'));
  add('show', 'show its settings, its size and any failure');
  add('run', 'do now what the relay would get to', run);
  add('abandon', 'give up the events of a segment that is lost or damaged', abandon).requiredOption(
    '--segment <number>',
    'its number, as the error names it',
    segmentArgument,
  );

  subcommand(
    subcommand(program, 'key', 'manage the keys that seal archives'),
    'rotate',
    'start a generation; the older key is destroyed once its segments are sealed again',
  )
    .option('--host <host>', 'in this community only', hostArgument)
    .action(({ host }: { host?: string }, command: Command) =>
      withSession((session) => rotate(session, command, host)),
    );
}
