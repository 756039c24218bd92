import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Connection, type DatabaseMonitor, OUTAGES, type Outage, POOL_SIZES } from '../../../schema/database.ts';
import { connectionError, hasSqlState, isDiskFull, type Sql } from '../../../schema/sql.ts';
import { openPool, openSession } from './connection.ts';
import { type Dial, Sockets } from './sockets.ts';

const PROBE_MS = 1000;
const RETRY_MS = 250;
const PATIENCE_SECONDS = 5;
/** What a URL decides about a client, apart from its limits. */
const ADDRESS = ['host', 'port', 'path', 'user', 'pass', 'database', 'ssl', 'sslnegotiation', 'connection'] as const;

const READ_ONLY = /^25006$/;

/**
 * Once started, it probes the database every second with a write in a session of its own. The probe also keeps the
 * pools on the one host that takes writes, and ends the transactions that dead pods have left open. `outage` is the state:
 *
 *   none             The last probe committed. Every other state returns here with the next that does.
 *   db-unreachable   The probe failed for a reason not listed below.
 *   db-silent        Five seconds have passed without an answer,
 *   db-stalled       or without a commit. Both close the pools' sockets and refuse new ones, so that nothing queues
 *                    for a server that is frozen or cut off.
 *   db-read-only     The host takes no writes. All sockets are closed, so that new ones find the primary.
 *   db-full          A write found the disk full. To leave this state, a 4 MB temporary file must fit as well.
 */
export class Monitor implements DatabaseMonitor {
  outage: Outage | undefined;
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

  openUnlimitedPool(size: number): Sql {
    return openPool(this.connection, size, 0);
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

  noticed(error: unknown): void {
    if (!this.#running) return;
    if (isDiskFull(error)) this.#report('db-full', error);
    else if (hasSqlState(error, READ_ONLY)) this.#sockets.closeAll(OUTAGES['db-read-only']);
  }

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
    using _timer = setInterval(() => {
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

/** Fails if the disk has no room for a temporary file of 4 MB, which is what a function's rows spill into. */
export async function tryDisk(sql: Sql): Promise<void> {
  await sql.batch([
    sql`select set_config('work_mem', '64kB', true)`,
    sql`select count(*) from generate_series(1, 300000)`,
  ]);
}

/**
 * Ends the role's transactions that have waited 5 s for their client while they hold a community or keep another
 * waiting. Postgres's own timeouts do not cover a client that fell silent in the middle of a message.
 */
async function endAbandonedTransactions(sql: Sql): Promise<void> {
  await sql`
    select pg_terminate_backend(pid) from pg_stat_activity a
    where usename = current_user and datname = current_database() and wait_event_type = 'Client'
      and backend_xid is not null and state_change < now() - interval '5 s'
      and (exists (select from pg_locks where pid = a.pid and relation = 'heads'::regclass and mode = 'RowShareLock')
        or exists (select from pg_stat_activity w where wait_event_type = 'Lock' and a.pid = any (pg_blocking_pids(w.pid))))`;
}
