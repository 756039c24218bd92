import { Refusal } from '../../../schema/reasons.ts';
import { type ClientAccount, type Clock, type CommunityAccount, largest } from './account.ts';
import { type Holder, SHARED } from './holder.ts';

/** Past this share of the capacity the largest holders get no more. Past all of it they are closed. */
const PRESSURE = 0.75;
const IDLE_SHARE = 0.5;
const LARGE_SHARE = 1 / 16;
const SURVEY_MS = 50;
/** What is read from the largest holders soon becomes garbage, and V8 collects the whole heap for each 20 MB or so of it. */
const SLOW_BYTES_PER_MS = 2 * 1024;
/** That a client has left is seen only after all that it sent, so a long queue of slow readers would outlast its flood. */
const LONGEST_SLOW_WAIT_MS = 500;

export const RETRY_MS = 5000;
export const HOLDS_MOST = new Refusal(
  'rate-limited',
  `the relay is short of memory, and this client holds the most; retry in ${RETRY_MS / 1000} s`,
);

const bytesOf = ({ bytes }: { bytes: number }): number => bytes;

/** Who holds the most: a community, or a client whose accounts in several communities together hold more. */
interface Largest {
  readonly bytes: number;
  readonly clients: Iterable<ClientAccount>;
  readonly community?: CommunityAccount;
}

/** The memory that clients hold. Anyone may take what is free, and when little is, the largest holder pays. */
export class Memory {
  capacity: number;
  /** What several holders share counts once. */
  used = 0;
  readonly counts = { refused: 0, closed: 0 };
  readonly #now: Clock;
  readonly #communities: ReadonlySet<CommunityAccount>;
  readonly #clients: ReadonlyMap<string, ReadonlyMap<CommunityAccount, ClientAccount>>;
  #survey: { at: number; top: Largest; client: ClientAccount | undefined; holderBytes: number } | undefined;
  #relieving = false;
  #slowUntil = 0;

  constructor(
    capacity: number,
    now: Clock,
    communities: ReadonlySet<CommunityAccount>,
    clients: ReadonlyMap<string, ReadonlyMap<CommunityAccount, ClientAccount>>,
  ) {
    this.capacity = capacity;
    this.#now = now;
    this.#communities = communities;
    this.#clients = clients;
  }

  /** Whether these bytes of idle sockets fill it, with no client holding much. Only another pod can help then. */
  isFilledBy(bytes: number): boolean {
    if (bytes < IDLE_SHARE * this.capacity || !this.isShort()) return false;
    return (largest(this.#largest().clients, bytesOf)?.bytes ?? 0) < LARGE_SHARE * this.capacity;
  }

  /** Adds memory that is kept for several holders, or with a negative number, frees it. */
  add(bytes: number): void {
    this.used += bytes;
    if (bytes > 0) this.check();
  }

  /** What one holder can reserve on an idle pod. */
  get most(): number {
    return PRESSURE * this.capacity;
  }

  isShort(more = 0): boolean {
    return this.used + more > this.most;
  }

  /** Whether memory would be short with these bytes, and this holder among the largest. */
  denies(holder: Holder, bytes: number): boolean {
    if (!this.isShort(bytes)) return false;
    const now = this.#now();
    if (!this.#survey || now - this.#survey.at > SURVEY_MS) {
      const top = this.#largest();
      const client = largest(top.clients, bytesOf);
      this.#survey = { at: now, top, client, holderBytes: largest(client?.children ?? [], bytesOf)?.bytes ?? 0 };
    }
    const { top, client, holderBytes } = this.#survey;
    if (!top.community && client?.name === holder.client.name) return true;
    if (holder.community.bytes + bytes < top.bytes && holder.community !== top.community) return false;
    if (2 * (holder.client.bytes + bytes) < (client?.bytes ?? 0)) return false;
    // An address may be an office, whose other sockets are neighbours too.
    return holder.client !== client || 2 * (holder.bytes + bytes) >= holderBytes;
  }

  /** The wait that these bytes cost a client that was told to wait. All share one rate, and too long a queue closes the largest. */
  slowDown(holder: Holder, bytes: number): Promise<void> {
    const now = this.#now();
    if (this.#slowUntil - now > LONGEST_SLOW_WAIT_MS && this.denies(holder, 0))
      return Promise.resolve().then(() => this.#close(holder));
    this.#slowUntil = Math.max(now, this.#slowUntil) + bytes / SLOW_BYTES_PER_MS;
    return new Promise((resolve) => setTimeout(resolve, this.#slowUntil - now));
  }

  /** Closes the largest holders until the rest fit. It is deferred, so that none is closed in the middle of its work. */
  check(): void {
    if (this.used <= this.capacity || this.#relieving) return;
    this.#relieving = true;
    queueMicrotask(() => {
      while (this.used > this.capacity) {
        const client = largest(this.#largest().clients, bytesOf);
        const holder = largest(client?.children ?? [], bytesOf);
        // A community's own work drains by itself, and its neighbours must not be closed in its place.
        if (!holder || holder.shared) break;
        holder.client.deniedAt = this.#now();
        this.#close(holder);
      }
      this.#survey = undefined;
      this.#relieving = false;
    });
  }

  #close(holder: Holder): void {
    if (holder.closed) return;
    this.counts.closed++;
    holder.evict(HOLDS_MOST);
  }

  #largest(): Largest {
    const community = largest(this.#communities.values(), bytesOf);
    let top: Largest = { bytes: community?.bytes ?? 0, clients: community?.children ?? [], community };
    for (const [name, accounts] of this.#clients) {
      if (accounts.size === 1 || name === SHARED) continue;
      const clients = [...accounts.values()];
      const bytes = clients.reduce((sum, client) => sum + client.bytes, 0);
      // One that is large in a single community is found there, where its other sockets are spared.
      if (bytes > top.bytes && clients.every((client) => 2 * client.bytes <= bytes)) top = { bytes, clients };
    }
    return top;
  }
}
