/** The hour is counted in periods, and the oldest is dropped whole, so nothing is kept for more than an hour. */
const PERIOD_MS = 300_000;
const PERIODS = 12;
/** How many names a count follows at once, and how many of them it keeps once its period has ended. */
const MOST_FOLLOWED = 256;
const MOST_LISTED = 50;

interface Row {
  readonly name: string;
  events: number;
  /** For a writer, where its latest event came from. */
  address?: string;
}

const LISTS = ['writers', 'kinds', 'addresses'] as const;

export type Lists = Record<(typeof LISTS)[number], Row[]>;

/**
 * The most frequent names of a stream, in bounded memory (Misra and Gries). A name that has more than one event in 128
 * is never lost. Its count is exact from when it was last taken up, so it can be too low and never too high.
 */
class FrequentNames<Name extends string | number> {
  readonly #rows = new Map<Name, Row & { weight: number }>();

  add(name: Name): Row {
    let row = this.#rows.get(name);
    if (!row) {
      if (this.#rows.size === MOST_FOLLOWED) this.#dropLighterHalf();
      row = { name: String(name), events: 0, weight: 0 };
      this.#rows.set(name, row);
    }
    row.events++;
    row.weight++;
    return row;
  }

  get size(): number {
    return this.#rows.size;
  }

  rows(): Row[] {
    return [...this.#rows.values()];
  }

  #dropLighterHalf(): void {
    const median = Float64Array.from(this.#rows.values(), ({ weight }) => weight).sort()[MOST_FOLLOWED / 2];
    for (const [name, row] of this.#rows) {
      row.weight -= median;
      if (row.weight <= 0) this.#rows.delete(name);
    }
  }
}

function busiest(rows: readonly Row[], most: number): Row[] {
  const sums = new Map<string, Row>();
  for (const { name, events, address } of rows) {
    const sum = sums.get(name);
    sums.set(name, { name, events: events + (sum?.events ?? 0), address: address ?? sum?.address });
  }
  return [...sums.values()].sort((a, b) => b.events - a.events).slice(0, most);
}

/** The sum of some periods or pods. Where they differ about a writer's address, the last one holds. */
export function merge(parts: readonly Lists[], most = MOST_LISTED): Lists {
  const [writers, kinds, addresses] = LISTS.map((list) =>
    busiest(
      parts.flatMap((part) => part[list]),
      most,
    ),
  );
  return { writers, kinds, addresses };
}

const newPeriod = () => ({
  writers: new FrequentNames<string>(),
  kinds: new FrequentNames<number>(),
  addresses: new FrequentNames<string>(),
});

/** What one pod has stored for one community in the last hour. Counting reads no clock: `advance` moves it on. */
export class HourTally {
  #number: number;
  #open = newPeriod();
  #ended: { number: number; lists: Lists }[] = [];

  constructor(now: number) {
    this.#number = Math.floor(now / PERIOD_MS);
  }

  add(pubkey: string, kind: number, address: string | undefined): void {
    const { writers, kinds, addresses } = this.#open;
    writers.add(pubkey).address = address;
    kinds.add(kind);
    if (address !== undefined) addresses.add(address);
  }

  /** Forgets what is about to be an hour old, and says whether anything is left. */
  advance(now: number): boolean {
    const number = Math.floor(now / PERIOD_MS);
    if (number === this.#number) return true;
    this.#ended.push({ number: this.#number, lists: merge([this.#openLists()]) });
    this.#ended = this.#ended.filter((period) => number - period.number < PERIODS && period.lists.kinds.length > 0);
    this.#number = number;
    this.#open = newPeriod();
    return this.#ended.length > 0;
  }

  /** How many rows it holds. */
  get size(): number {
    const sizes = LISTS.flatMap((list) => [
      this.#open[list].size,
      ...this.#ended.map(({ lists }) => lists[list].length),
    ]);
    return sizes.reduce((sum, size) => sum + size, 0);
  }

  /** Keeps only the busiest rows, about `size` of them. They are then forgotten with the oldest period that it had. */
  shrink(size: number): void {
    const number = this.#ended[0]?.number ?? this.#number;
    this.#ended = [{ number, lists: merge([this.lists()], Math.ceil(size / LISTS.length)) }];
    this.#open = newPeriod();
  }

  lists(): Lists {
    return merge([...this.#ended.map(({ lists }) => lists), this.#openLists()]);
  }

  #openLists(): Lists {
    const { writers, kinds, addresses } = this.#open;
    return { writers: writers.rows(), kinds: kinds.rows(), addresses: addresses.rows() };
  }
}
