import { setTimeout as sleep } from 'node:timers/promises';
import { type NostrEvent, serializeEvent } from '../../schema/event.ts';
import type { ArchiveStatus } from '../../subsystems/archive/index.ts';
import { ArchiveStore } from '../../subsystems/archive/index.ts';
import type { AcceptedEvent } from '../../subsystems/store/index.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import { withStore } from '../relays/store.ts';
import { secondsSince } from '../workloads/workload.ts';
import { CHUNK, type History, HOT_DAYS } from './history.ts';

/** As in a community that grows old, Postgres holds only so many at once, and uses their room again. */
const BACKLOG = 20_000;
const LOOK_MS = 100;

export function draftOf(event: NostrEvent): AcceptedEvent {
  return { event, json: serializeEvent(event), audience: 0, implied: [], deletion: undefined, unkept: false };
}

export async function archive(relay: OwnRelay, ...args: string[]): Promise<ArchiveStatus> {
  return JSON.parse((await relay.command('archive', ...args, '--host', 'localhost', '--json')).stdout);
}

/** Stores what is missing of the history while the relay archives it, for about so many seconds. Says whether that was all. */
export function fill(relay: OwnRelay, history: History, seconds: number): Promise<boolean> {
  const started = performance.now();
  return withStore(relay.dataDir, async (store) => {
    const [community] = await store.directory.list();
    const own = store.of(community);
    const archived = new ArchiveStore(store.router(community.id).writes, community);
    if (community.settings.hotDays === undefined) await archive(relay, 'set', '--hot', `${HOT_DAYS}d`);
    let { events: moved } = await archived.status();
    // Whatever is stored twice is a duplicate.
    let stored = moved - (moved % CHUNK);
    let storing: Promise<unknown> | undefined;
    while (moved < history.count && secondsSince(started) < seconds) {
      const room = stored < Math.min(history.count, moved + BACKLOG);
      // The next chunk is made while Postgres takes this one.
      const drafts = room ? history.chunk(stored / CHUNK).map(draftOf) : [];
      await storing;
      storing = room ? own.commit(null, drafts) : sleep(LOOK_MS);
      storing.catch(() => undefined);
      stored += drafts.length;
      const { events, error } = await archived.status();
      if (error) throw new Error(error);
      moved = events;
      if (room) continue;
      // A relay that has ended its pass would begin the next in some minutes.
      const resting = await store.reads`select from archives where due > now() and held_until <= now()`;
      if (resting.length > 0) await archived.restart();
    }
    await storing;
    console.error(`${moved} of ${history.count} are archived after ${secondsSince(started).toFixed(0)} s`);
    return moved === history.count;
  });
}

/** Waits for the consumers that follow the log, whose tables would otherwise be measured before they are whole. */
export function consumed(dataDir: string, consumers: string[]): Promise<void> {
  const following = consumers.filter((name) => name !== 'archive');
  return withStore(dataDir, async ({ cursors }) => {
    while ((await cursors.progress(following, null)).some(({ behind }) => behind > 0)) await sleep(LOOK_MS);
  });
}
