import { randomBytes } from 'node:crypto';
import { nowSeconds } from '../../schema/event.ts';
import { HIGHEST_LIMIT } from '../../schema/limits.ts';
import { seededRandom } from '../load/random.ts';
import { writeNote } from '../load/traffic.ts';
import { newcomer, publish, times, Venue } from '../load/venue.ts';
import { WORDY_NOTES } from '../search/vocabulary.ts';
import type { Prepared, Stage } from './load.ts';

export const TOPICS = 50;
const LIBRARY_NOTES = 100_000;
/** Otherwise the spam rules would refuse most loads that write, before they did any harm. */
export const ANY_STRANGERS = `strangersPerHour=${HIGHEST_LIMIT}`;

export async function openCommunity(stage: Stage): Promise<Venue> {
  const venue = await Venue.create(stage, `c${randomBytes(4).toString('hex')}`, 'open');
  await stage.relay.command('community', 'set', venue.host, '--limit', ANY_STRANGERS);
  return venue;
}

export async function emptyCommunity(stage: Stage): Promise<Prepared> {
  return { host: (await openCommunity(stage)).host };
}

/** An open community of notes by 500 authors, all of them searchable. */
export async function communityOfNotes(stage: Stage, count: number): Promise<Venue> {
  const venue = await openCommunity(stage);
  const [random, authors, start] = [seededRandom(String(count)), times(500, newcomer), nowSeconds() - count];
  const notes = times(count, (index) =>
    authors[random(authors.length)].sign(
      writeNote(WORDY_NOTES, random, { topic: `topic-${random(TOPICS)}`, createdAt: start + index }),
    ),
  );
  await publish(await venue.connect(), notes);
  await venue.caughtUp();
  return venue;
}

const libraries = new WeakMap<Stage, Promise<Venue>>();

/** The large community that the reading loads share. */
export function library(stage: Stage): Promise<Venue> {
  const venue = libraries.get(stage) ?? communityOfNotes(stage, LIBRARY_NOTES);
  libraries.set(stage, venue);
  return venue;
}

export async function libraryHost(stage: Stage): Promise<Prepared> {
  return { host: (await library(stage)).host };
}
