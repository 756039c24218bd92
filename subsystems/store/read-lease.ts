import { randomUUID } from 'node:crypto';
import type { Head } from '../../schema/community.ts';
import type { ShardRouter } from './shards/router.ts';

/** Other writers wait for 20 ms, as `end_read_lease` has it. The margin is for two clocks that run at different rates. */
export const LEASE_MS = 19;
/** A lease costs the next other writer a wait, so none is asked for until the others have been quiet for this long. */
const QUIET_MS = 2000;
const SEVERAL = '*';

/**
 * The right to trust a look at one community's head for `LEASE_MS`. Postgres makes every other writer wait for longer
 * than that before it moves the head or the epoch, so only this store's own `commit` can, and that tells the lease.
 *
 * - None: no look is trusted. `seek` asks for a lease, unless others have written lately.
 * - Asking: Postgres is being told. Own commits already name themselves, so that they will not have to wait.
 * - Granted: each look that finds the lease in place is trusted. One that does not, since a writer has ended it or is
 *   waiting, leads back to none.
 */
export class ReadLease {
  /** The highest watermark of its own commits. */
  ownHead = 0;
  readonly #router: ShardRouter;
  readonly #community: number;
  readonly #name = randomUUID();
  #state: 'none' | 'asking' | 'granted' = 'none';
  /** When it was granted or, while there is none, last had cause to wait. */
  #since = Number.NEGATIVE_INFINITY;
  #trustedUntil = 0;
  #listedIn: Set<number> | undefined;

  constructor(router: ShardRouter, community: number) {
    this.#router = router;
    this.#community = community;
  }

  /** For how many milliseconds the last look may still be trusted. */
  get left(): number {
    return this.#state === 'granted' ? this.#trustedUntil - performance.now() : 0;
  }

  /** Asks for a lease in the background. A failure only means that there is none. */
  seek(): void {
    if (this.#state !== 'none' || performance.now() - this.#since < QUIET_MS) return;
    this.#state = 'asking';
    const name = this.#name;
    this.#router.writes`
      update heads set leased_to = case when leased_to <> ${name} then ${SEVERAL} else ${name} end
      where community = ${this.#community}`.then(
      () => {
        if (this.#state !== 'asking') return;
        this.#state = 'granted';
        this.#since = performance.now();
        this.#listedIn = this.#router.shard.leased.add(this.#community);
      },
      () => this.end(),
    );
  }

  /** Takes a look that was asked for at that time, once everything else in it has been acted on. */
  looked(head: Head | undefined, asked: number): void {
    if (this.#state !== 'granted' || asked < this.#since) return;
    if (head?.leasedTo !== this.#name && head?.leasedTo !== SEVERAL) this.end();
    else this.#trustedUntil = Math.max(this.#trustedUntil, asked + LEASE_MS);
  }

  /** Gives up the lease, if there is one, and asks for none for a while. */
  end(): void {
    this.#state = 'none';
    this.#since = performance.now();
    this.#trustedUntil = 0;
    this.#listedIn?.delete(this.#community);
    this.#listedIn = undefined;
  }

  /** What a commit names to be spared the wait. Its caller must then raise `ownHead` before anyone is answered. */
  get name(): string | undefined {
    return this.#state === 'none' ? undefined : this.#name;
  }
}
