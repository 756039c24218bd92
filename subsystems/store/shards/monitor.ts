import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Connection, openSession } from '../admin/connection.ts';
import { endAbandonedTransactions, tryDisk } from '../health.ts';
import { POOL_SIZES } from '../pools.ts';
import { connectionError, type Dial, Sockets } from '../sockets.ts';
import { hasSqlState, isDiskFull, openPool, type Sql } from '../sql.ts';

/** Why a pod cannot write to a database. Anyone may see these. */
export const OUTAGES = {
  'db-unreachable': 'the database does not answer',
  'db-silent': 'the database does not answer',
  'db-stalled': 'the database does not finish its commits',
  'db-read-only': 'the database is read-only',
  'db-full': "the database's disk is full",
} as const;

export type Outage = keyof typeof OUTAGES;

const PROBE_MS = 1000;
const RETRY_MS = 250;
const PATIENCE_SECONDS = 5;
/** What a URL decides about a client, apart from its limits. */
const ADDRESS = ['host', 'port', 'path', 'user', 'pass', 'database', 'ssl', 'sslnegotiation', 'connection'] as const;

const READ_ONLY = /^25006$/;

/**
 * Opens one database's pools. Once it is started it writes to the database every second, in a session of its own, and:
 *
 * - keeps the pools on the one host that takes that write;
 * - ends the transactions that dead pods have left open;
 * - after five seconds without an answer, closes the pools' sockets and refuses new ones until a write succeeds, so
 *   that nothing waits in a queue for a server that is frozen or cut off.
 */
export class Monitor {
  outage: Outage | undefined;
  /** The database's timeline at the last write. */
  timeline: number | undefined;
  connection: Connection;
  readonly #pools: Sql[] = [];
  readonly #sockets = new Sockets();
  readonly #own = new Sockets();
  readonly #closed = new AbortController();
  #changed: ((outage: Outage | undefined, cause?: unknown) => void) | undefined;
  #running: Promise<void> | undefined;
  #refusal: string | undefined;
  /** The host and port that the pools may use, and the last that the probe has dialled. */
  #primary: string | undefined;
  #dialled: string | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  openPool(size: number): Sql {
    return this.#open(size, undefined, async (options, host, port) => {
      if (this.#refusal) throw connectionError(this.#refusal);
      if (this.#primary && this.#primary !== `${host}:${port}`) throw connectionError('the primary does not answer');
      return this.#sockets.dial(options, host, port);
    });
  }

  start(changed: (outage: Outage | undefined, cause?: unknown) => void): void {
    this.#changed = changed;
    const probe = this.#open(POOL_SIZES.probe, PATIENCE_SECONDS + 0.5, (options, host, port) => {
      this.#dialled = `${host}:${port}`;
      return this.#own.dial(options, host, port);
    });
    // A replica would show a pod the access of some time ago.
    for (const { options } of this.#pools) options.target_session_attrs = 'read-write';
    this.#running = this.#run(probe);
  }

  /** Takes note of a failed write. The probe's small one may pass on a full disk, or in a newer session. */
  noticed(error: unknown): void {
    if (!this.#running) return;
    if (isDiskFull(error)) this.#report('db-full', error);
    else if (hasSqlState(error, READ_ONLY)) this.#sockets.closeAll(OUTAGES['db-read-only']);
  }

  /** Moves every pool to another address of the same database. */
  repoint(connection: Connection): void {
    this.connection = connection;
    const { options } = openSession(connection, { prepare: undefined, max_pipeline: undefined, ...connection.options });
    for (const pool of this.#pools) {
      Object.assign(
        pool.options,
        Object.fromEntries([...ADDRESS, 'prepare' as const, 'max_pipeline' as const].map((key) => [key, options[key]])),
      );
    }
    this.#primary = undefined;
    for (const sockets of [this.#sockets, this.#own]) sockets.closeAll('the shard has a new address');
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#own.closeAll('closed');
    await Promise.all([this.#running, ...this.#pools.map((sql) => sql.end({ timeout: 2 }))]);
  }

  #open(size: number, patience: number | undefined, socket: Dial): Sql {
    const pool = openPool(this.connection, size, patience, socket);
    this.#pools.push(pool);
    return pool;
  }

  async #run(sql: Sql): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      await this.#probe(sql);
      await sleep(this.outage ? RETRY_MS : PROBE_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  async #probe(sql: Sql): Promise<void> {
    let waitingFor: Outage = 'db-silent';
    // Counted in ticks, since a pod that was itself paused has not waited.
    let seconds = 0;
    const timer = setInterval(() => {
      if (++seconds !== PATIENCE_SECONDS) return;
      this.#refusal = OUTAGES[waitingFor];
      this.#sockets.closeAll(this.#refusal);
      this.#report(waitingFor);
    }, 1000);
    try {
      await endAbandonedTransactions(sql);
      if (this.#primary && this.#primary !== this.#dialled) this.#sockets.closeAll('another host is the primary');
      this.#primary = this.#dialled;
      waitingFor = 'db-stalled';
      const timeline = await write(sql);
      // Postgres reports success for a commit whose wait for a synchronous replica was cancelled.
      if (seconds >= PATIENCE_SECONDS) return;
      this.#refusal = undefined;
      this.timeline = timeline;
      if (this.outage === 'db-full') await tryDisk(sql);
      this.#report(undefined);
    } catch (error) {
      const outage = outageOf(error);
      if (outage === 'db-read-only') for (const each of [this.#sockets, this.#own]) each.closeAll(OUTAGES[outage]);
      // A server that has stopped for want of space is out of reach for that same reason.
      const known = outage === 'db-unreachable' && (this.outage === 'db-full' || seconds >= PATIENCE_SECONDS - 1);
      if (!known || !this.outage) this.#report(outage, error);
    } finally {
      clearInterval(timer);
    }
  }

  #report(outage: Outage | undefined, cause?: unknown): void {
    if (outage === this.outage || this.#closed.signal.aborted) return;
    this.outage = outage;
    this.#changed?.(outage, cause);
  }
}

/** A commit that waits for what any other waits for, and for no lock. Returns the timeline. */
async function write(sql: Sql): Promise<number> {
  const id = randomUUID();
  const [[{ timeline }]] = await sql.batch([
    sql<{ timeline: number }[]>`select current_timeline() as timeline`,
    sql`insert into pods (id, clustered) values (${id}, true)`,
    sql`delete from pods where id = ${id}`,
  ]);
  return timeline;
}

function outageOf(error: unknown): Outage {
  const { code, cause } = error as NodeJS.ErrnoException;
  if (isDiskFull(error)) return 'db-full';
  if (code === 'CONNECT_TIMEOUT') return 'db-silent';
  // This is how the driver says that it hung up on a host that takes no writes.
  return hasSqlState(error, READ_ONLY) || (code === 'CONNECTION_DESTROYED' && !cause)
    ? 'db-read-only'
    : 'db-unreachable';
}
