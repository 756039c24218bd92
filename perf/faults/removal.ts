import type { Client } from '../../relay/test/support/client.ts';
import { type Key, newKey } from '../../relay/test/support/keys.ts';
import { CHANNEL, type Crowd, type Door, until } from './crowd.ts';

/** A member who listens on every pod, and is about to be removed. */
export interface Removal {
  readonly key: Key;
  /** Removes them through this door. At once, others write, and they try to read and write on every pod. */
  carryOut(door: Door, acknowledged?: () => void): Promise<void>;
  /** Waits for the answers to those attempts, which a pod that is cut off gives late, and disconnects. */
  finish(): Promise<void>;
}

export async function prepareRemoval(
  crowd: Crowd,
  doors: readonly Door[],
  from: 'community' | 'channel',
): Promise<Removal> {
  const { checker } = crowd;
  const key = newKey();
  const removal = { at: Number.POSITIVE_INFINITY };
  const interest = from === 'community' ? 'everything' : 'channel';
  await crowd.admit(doors[0], key);
  const everywhere = (): Promise<Client[]> => Promise.all(doors.map((door) => crowd.connect(door, key)));
  const [listeners, askers, writers] = await Promise.all([everywhere(), everywhere(), everywhere()]);
  const listen = (client: Client, index: number): ReturnType<Crowd['listen']> =>
    crowd.listen(client, `a removed key on pod ${index}`, interest, removal);
  const watches = listeners.map(listen);
  await until('the member to subscribe', () => watches.every(({ watch }) => Number.isFinite(watch.liveAt)));
  const attempts: Promise<void>[] = [];

  const tryToWrite = async (client: Client, index: number): Promise<void> => {
    const event = crowd.message(key);
    const answer = await client.publish(event).catch(() => undefined);
    if (answer?.ok) checker.wroteAfterRemoval(`pod ${index}`, event);
  };
  return {
    key,
    async carryOut(door, acknowledged) {
      const colleague = await crowd.connect(door, crowd.member);
      // A pod that has found commits lost has closed their connections.
      for (const clients of [askers, writers]) {
        for (const [i, { socket }] of clients.entries()) {
          if (socket.readyState === socket.OPEN || doors[i].port === undefined) continue;
          clients[i] = await crowd.connect(doors[i], key);
        }
      }
      const [kind, scope] = from === 'community' ? [9031, []] : [9001, [['h', CHANNEL]]];
      await crowd.command(door, kind, [...scope, ['p', key.pubkey]], () => {
        removal.at = checker.now();
        checker.counts.removals++;
        acknowledged?.();
        attempts.push(...writers.map(tryToWrite));
      });
      await crowd.write(colleague, door, crowd.message()).catch(() => undefined);
      askers.forEach(listen);
      await colleague.close();
    },
    async finish() {
      await Promise.all(attempts);
      await Promise.all([...listeners, ...askers, ...writers].map((client) => client.close()));
    },
  };
}
