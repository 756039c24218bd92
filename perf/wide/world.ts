// The data that features share. Each part is made when it is first needed, once for each size.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { TestPostgres } from '../../relay/test/support/postgres.ts';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { BACKDATING } from '../load/community.ts';
import { seededRandom } from '../load/random.ts';
import { OPEN_NOTES, writeNote } from '../load/traffic.ts';
import { newcomer, owner, pTags, publish, times, Venue } from '../load/venue.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';

/** At scale 1. */
export const SIZE = { notes: 5000, authors: 500, members: 1000, channels: 50, messages: 3000, invites: 50 };
export const HOSTING_HOST = 'hosting.localhost';
export const RARE = 'zeppelin';
export const LOBBY = 'lobby';

const SETTINGS = {
  MERIDIAN_CEILINGS: BACKDATING,
  MERIDIAN_BACKUP_PASSPHRASE: randomUUID(),
  MERIDIAN_OUTGOING_ALLOW: '127.0.0.1',
  MERIDIAN_HOSTING_URL: `http://${HOSTING_HOST}`,
  MERIDIAN_HOSTING_OPERATORS: owner.pubkey,
};
const KEYS_PER_COMMAND = 1000;

/** One relay for every size, and a folder for files. */
export class Stage {
  readonly folder = temporaryFolder();
  relay!: OwnRelay;
  /** The server of a second shard, once a feature has added one. */
  shard: TestPostgres | undefined;

  /** Stops the relay and its Postgres first, if they run. */
  async start(): Promise<void> {
    await this.relay?.stop();
    this.relay = await startMeridian(join(this.folder, 'data'), SETTINGS);
  }

  async stop(): Promise<void> {
    await this.relay?.stop();
    await this.shard?.destroy();
  }
}

export interface World {
  stage: Stage;
  name: string;
  scale: number;
}

export function lazy<Part>(make: (world: World) => Promise<Part>): (world: World) => Promise<Part> {
  const made = new Map<World, Promise<Part>>();
  return (world) => made.get(world) ?? (made.set(world, make(world)).get(world) as Promise<Part>);
}

/** A second for each of `count` events, ending a minute ago, so that every query has one right answer. */
export const secondOf = (index: number, count: number): number => START - count + index;
const START = nowSeconds() - 60;

/** An open community for what is written and read only once. */
export const scratch = lazy(({ stage, name }) => Venue.create(stage, `scratch-${name}`, 'open'));

/** An open community of notes. A fifth of its authors wrote only the oldest fifth. The first note has a rare word. */
export const square = lazy(async ({ stage, name, scale }) => {
  const venue = await Venue.create(stage, `square-${name}`, 'open');
  const random = seededRandom(name);
  const authors = times(SIZE.authors * scale, newcomer);
  const [quiet, active] = [authors.slice(0, authors.length / 5), authors.slice(authors.length / 5)];
  const count = SIZE.notes * scale;
  const notes = times(count, (index) => {
    const writers = index < count / 5 ? quiet : active;
    const note = writeNote(OPEN_NOTES, random, { topic: `topic-${random(50)}`, createdAt: secondOf(index, count) });
    const rare = index === 0 && { content: `coffee ${RARE}`, tags: [['t', RARE]] };
    return writers[random(writers.length)].sign({ ...note, ...rare });
  });
  await publish(await venue.connect(), notes);
  await venue.caughtUp();
  return { venue, quiet, notes };
});

export const office = lazy(({ stage, name }) => Venue.create(stage, `office-${name}`, 'members'));

/** The office's members. All are in its lobby. */
export const staff = lazy(async (world) => {
  const members = times(SIZE.members * world.scale, newcomer);
  const pieces = times(members.length / KEYS_PER_COMMAND, (index) =>
    pTags(members.slice(index * KEYS_PER_COMMAND, (index + 1) * KEYS_PER_COMMAND)),
  );
  await publish(await (await office(world)).connect(owner), [
    owner.sign({ kind: Kind.createGroup, tags: [['h', LOBBY], ['private']] }),
    ...pieces.map((tags) => owner.sign({ kind: Kind.addMember, tags })),
    ...pieces.map((tags) => owner.sign({ kind: Kind.putUser, tags: [['h', LOBBY], ...tags] })),
  ]);
  return members;
});

/** The office's private channels. The owner makes every second one, and cannot read the others. */
export const rooms = lazy(async (world) => {
  const [colleague] = await staff(world);
  const client = await (await office(world)).connect(owner);
  await client.auth(colleague);
  const all = times(SIZE.channels * world.scale, (i) => ({ id: `room-${i}`, by: i % 2 ? colleague : owner }));
  await publish(
    client,
    all.map(({ id, by }) => by.sign({ kind: Kind.createGroup, tags: [['h', id], ['private']] })),
  );
  return { client, all, own: all.filter(({ by }) => by === owner).map(({ id }) => id) };
});

/** Messages in those channels. One in twenty mentions the owner. */
export const chat = lazy(async (world) => {
  const [{ client, all }, members] = [await rooms(world), await staff(world)];
  const random = seededRandom(world.name);
  const count = SIZE.messages * world.scale;
  const messages = times(count, (index) => {
    const { id, by } = all[random(all.length)];
    const mentioned = random(20) === 0 ? owner : members[random(members.length)];
    return by.sign({
      kind: Kind.message,
      created_at: secondOf(index, count),
      tags: [['h', id], ...pTags([mentioned])],
    });
  });
  await publish(client, messages);
  await (await office(world)).caughtUp();
  return messages;
});

/** Sixty messages in the lobby, and after them as many replies to those as there are messages elsewhere. */
export const threads = lazy(async (world) => {
  await staff(world);
  const count = 60 + SIZE.messages * world.scale;
  const post = (index: number, ...tags: string[][]): NostrEvent =>
    owner.sign({ kind: Kind.message, created_at: secondOf(index, count), tags: [['h', LOBBY], ...tags] });
  const roots = times(60, post);
  const replies = times(count - 60, (index) => post(60 + index, ['e', roots[index % 60].id, '', 'root']));
  await publish(await (await office(world)).connect(owner), [...roots, ...replies]);
  await (await office(world)).caughtUp();
  return { roots };
});

export const invites = lazy(async (world) => {
  const venue = await office(world);
  for (let left = SIZE.invites * world.scale; left > 0; left--) await venue.manage('createinvite');
});
