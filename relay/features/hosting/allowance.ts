import { usageOf } from '../../../subsystems/hosting/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { attached } from '../../runtime/attached.ts';
import { ceilingOf, recordFullness } from './storage.ts';

/** Other pods draw on the same room, so each takes only a part of it, for a short time, before it counts again. */
const SHARE = 1 / 16;
const LASTS_MS = 1000;

/** What one pod may store for a community with a ceiling. Near the ceiling, each write waits for an exact count. */
class StorageAllowance {
  readonly #access: CommunityAccess;
  readonly #writing = new Set<Promise<unknown>>();
  #turn: Promise<unknown> = Promise.resolve();
  #share = { bytes: 0, ceiling: 0, until: 0 };

  constructor(access: CommunityAccess) {
    this.#access = access;
  }

  get applies(): boolean {
    return Number.isFinite(ceilingOf(this.#access.view.community.settings));
  }

  /** Runs a write of up to `bytes`, and tells it how many there is room for. If that is none, the view says `full`. */
  async spend<Result>(bytes: number, write: (room: number) => Promise<Result>): Promise<Result> {
    if (bytes <= 0 || !this.applies) return write(Number.POSITIVE_INFINITY);
    const begun = this.#turn.then(async () => {
      const writing = write(await this.#take(bytes));
      const ended: Promise<unknown> = Promise.allSettled([writing]).then(() => this.#writing.delete(ended));
      this.#writing.add(ended);
      // Wrapped, so that the next turn does not wait for it.
      return { writing };
    });
    this.#turn = begun.catch(() => undefined);
    return (await begun).writing;
  }

  async #take(bytes: number): Promise<number> {
    const ceiling = ceilingOf(this.#access.view.community.settings);
    const share = this.#share;
    if (bytes <= share.bytes && ceiling === share.ceiling && performance.now() < share.until) {
      share.bytes -= bytes;
      return bytes;
    }
    await Promise.all(this.#writing);
    const usage = await usageOf(this.#access);
    await recordFullness(this.#access, usage);
    const room = ceiling - usage.storedBytes;
    this.#share = { bytes: room * SHARE - bytes, ceiling, until: performance.now() + LASTS_MS };
    return room;
  }
}

export const allowanceOf = attached((access: CommunityAccess) => new StorageAllowance(access));
