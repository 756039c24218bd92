// A deletion is recorded with the number at which the log stands, and takes nothing that arrives later. It then goes from
// the newest event to the oldest in short transactions, each of which records how far it has come. The command that asked
// does the work while it lives, and otherwise any pod does. It ends when it has finished or is cancelled.

import { randomBytes } from 'node:crypto';
import { scopeOf } from '../../../schema/audience.ts';
import type { Filter } from '../../../schema/filter.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import type { Job } from '../../../schema/jobs.ts';
import { authorOf } from '../../../schema/kinds.ts';
import { type Deletion, DeletionQueue } from '../../../subsystems/cleanup/index.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { readOperatorFilter } from '../../core/command-line/filter.ts';
import { everyMatch } from '../../core/query/every-match.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import { attached } from '../../runtime/attached.ts';
import type { Handler } from '../../runtime/jobs/queue.ts';
import { checkErasable } from '../groups/index.ts';

/** Writers wait for at most one piece. */
const PIECE = 250;

export const newDeletionId = (): string => randomBytes(6).toString('hex');

export const deletionsOf = ({ router, id }: CommunityAccess): DeletionQueue => new DeletionQueue(router.writes, id);

/**
 * The relay's own records are spared even by the operator: clients and the audit chain rely on them. Staff also spare
 * private kinds, since the count and the logged removals would tell them that the key wrote those, and to whom.
 */
export async function erasable(access: CommunityAccess, actor: string, events: StoredEvent[]): Promise<StoredEvent[]> {
  const { view } = access;
  const { self } = view.community;
  const others = events.filter((event) => event.pubkey !== self || authorOf(event, self) !== self);
  if (actor === OPERATOR) return others;
  const allowed: StoredEvent[] = [];
  for (const event of others) {
    const { audience } = event.entry;
    if (audience < 0) continue;
    const target = { event, audience, channel: view.channelAt(scopeOf(audience)) };
    if (!(await checkErasable(access, actor, target))) allowed.push(event);
  }
  return allowed;
}

/** Does what is left of a deletion, with the copies of its events, and yields its count after each piece. */
export async function* carryOut(access: CommunityAccess, deletion: Deletion): AsyncGenerator<number> {
  const queue = deletionsOf(access);
  const filter = readOperatorFilter(deletion.filter) as Filter;
  for await (const { events, top } of everyMatch(access, filter, deletion)) {
    let left = (await erasable(access, deletion.actor, events)).map(({ entry }) => entry.seq);
    do {
      const seqs = left.slice(0, PIECE);
      const piece = await queue.erase(deletion.id, seqs, top);
      if (!piece) return;
      await access.store.eraser.follow([], true);
      // If none went, something else has erased them.
      const done = new Set(piece.gone.length > 0 ? piece.gone : seqs);
      left = left.filter((seq) => !done.has(seq));
      yield piece.erased;
    } while (left.length > 0);
  }
}

/** A community's deletions take turns on a pod, so that its writers wait for one piece however many there are. */
const turnsOf = attached((_: CommunityAccess) => ({ last: Promise.resolve<unknown>(undefined) }));

export function deletionHandler(tenants: Tenants): Handler {
  async function work(access: CommunityAccess, { key, payload, signal }: Job): Promise<void> {
    await access.confirm();
    const pieces = carryOut(access, payload as Deletion);
    const turns = turnsOf(access);
    for (let done: boolean | undefined; !done; ) {
      signal.throwIfAborted();
      const turn = turns.last.then(() => tenants.pod.throttle.turn(signal, () => pieces.next()));
      turns.last = turn.catch(() => undefined);
      ({ done } = await turn);
    }
    await deletionsOf(access).end(key);
  }
  return { attempts: 8, backoffMs: 1000, run: tenants.forJob(work), giveUp: (job) => job.sleep(60_000) };
}
