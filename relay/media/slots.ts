import { Refusal } from '../../schema/reasons.ts';
import { Counts } from '../limits/counts.ts';

/** Uploads under way on one pod. Each holds a temporary file, and no key or community may take them all. */
const MOST = { key: 24, community: 64, pod: 192 };

export class Slots {
  readonly #taken = new Counts();

  async during<T>(community: number, key: string, work: () => Promise<T>): Promise<T | Refusal> {
    const names = Object.entries({ key: `${community}:${key}`, community: `${community}`, pod: '' });
    const full = names.find(([scope, name]) => this.#taken.of(name) >= MOST[scope as keyof typeof MOST]);
    if (full) return new Refusal('rate-limited', `too many uploads at once for this ${full[0]}; retry in 5 s`);
    for (const [, name] of names) this.#taken.add(name, 1);
    try {
      return await work();
    } finally {
      for (const [, name] of names) this.#taken.add(name, -1);
    }
  }
}
