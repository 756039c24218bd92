import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sql } from 'postgres';
import type { Connection } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { faultOf, isSilence, mayPass, openSession } from '../client/connection.ts';
import { DatabaseFault } from '../client/faults.ts';
import { runningServer, spawnServer, stopServer } from './cluster.ts';
import type { DataFolder } from './folder.ts';
import { tunedSettings } from './tuning.ts';

/** Advisory locks in the `postgres` database, apart from those of the relay's own. */
const IN_USE = 1;
const SERVING = 2;
const LOCK_NOT_AVAILABLE = '55P03';

/** How long a start is retried, since the sessions of a killed server keep the cluster until they notice. */
const START_RETRY_MS = 10_000;
const WATCH_MS = 250;
/** A start that takes longer is looked into. */
const SLOW_START_MS = 3000;
const LEAVE_SECONDS = 2;

/**
 * Keeps the embedded server running while this process needs it.
 *
 * Every process that uses the server holds IN_USE shared, in a session of its own, and the relay holds SERVING too.
 * Whoever finds no server starts one, and Postgres's lock file settles a race. Whoever leaves and can then take IN_USE
 * exclusively was the last, and stops the server. The locks end with their process, so kill -9 leaves none stale.
 *
 *   joining    There is no session. It starts a server if none runs, and takes the locks once one is ready.
 *   holding    `#session` has the locks. If the session ends, the watch goes back to joining.
 *   released   It has left, and has stopped the server if it was the last.
 */
export class ServerLock {
  readonly #folder: DataFolder;
  readonly #admin: Connection;
  readonly #serving: boolean;
  readonly #released = new AbortController();
  #session?: Sql;
  #child?: ChildProcess;
  #watching?: Promise<void>;

  constructor(folder: DataFolder, admin: Connection, serving: boolean) {
    this.#folder = folder;
    this.#admin = admin;
    this.#serving = serving;
  }

  async acquire(onError: (error: unknown) => void): Promise<void> {
    await this.#join();
    if (this.#serving && runningServer(this.#folder.cluster)?.pid !== this.#child?.pid) {
      // Unless a command is using it, replace an orphan, along with whatever the killed relay's sessions still run.
      await this.#leave();
      await this.#join();
    }
    this.#watching = this.#watch(onError);
  }

  /** Makes every other process wait until the release. Fails if one is using the server. */
  async exclude(): Promise<void> {
    const rows = await this.#session?.unsafe(`select pg_try_advisory_lock(${IN_USE}) as alone`);
    if (rows?.[0].alone) return;
    throw new Failure(EXIT.tryLater, `Another command is using ${this.#folder.path}. Try again when it has ended.`);
  }

  async release(): Promise<void> {
    this.#released.abort();
    await this.#watching;
    // Without a session there is no telling whether others use a server that is up.
    if (!this.#session && runningServer(this.#folder.cluster)) {
      // One that is frozen or out of space is left as it is.
      await this.#join(false).catch((error: unknown) => error instanceof DatabaseFault || Promise.reject(error));
    }
    await this.#leave();
  }

  async #watch(onError: (error: unknown) => void): Promise<void> {
    while (await sleep(WATCH_MS, true, { signal: this.#released.signal }).catch(() => false)) {
      try {
        if (!this.#session) await this.#join(this.#serving, this.#released.signal);
        this.#folder.rotateLog();
      } catch (error) {
        onError(error);
      }
    }
  }

  /** Recovery from a crash has no time limit, so it waits for as long as a server answers and has space. */
  async #join(serving = this.#serving, signal?: AbortSignal): Promise<void> {
    const { cluster, logFile } = this.#folder;
    let deadline: number | undefined;
    for (let checkAt = performance.now() + SLOW_START_MS; !signal?.aborted; ) {
      const server = runningServer(cluster);
      const slow = performance.now() > checkAt;
      if ((server?.ready || (server && slow)) && (await this.#lock(serving))) return;
      if (slow) {
        this.#folder.requireSpace();
        checkAt = performance.now() + SLOW_START_MS;
      }
      const starting = this.#child?.exitCode === null && this.#child.signalCode === null;
      if (!server && !starting) {
        if (deadline) await sleep(WATCH_MS);
        deadline ??= performance.now() + START_RETRY_MS;
        if (performance.now() > deadline) {
          throw new Failure(EXIT.config, `PostgreSQL does not start. ${logFile} ends:\n${this.#folder.logTail()}`);
        }
        this.#child = spawnServer(cluster, logFile, tunedSettings());
        this.#child.unref();
      }
      await sleep(20);
    }
  }

  /** False if the server went away meanwhile. */
  async #lock(serving: boolean): Promise<boolean> {
    const sql = openSession(this.#admin, {
      onclose: (): void => {
        if (this.#session === sql) this.#session = undefined;
      },
    });
    try {
      await sql`select pg_advisory_lock_shared(${IN_USE})`;
      // The session of a relay that was just killed takes a moment to end.
      if (serving) await sql.unsafe(`set lock_timeout = '1s'; select pg_advisory_lock(${SERVING})`);
      if (runningServer(this.#folder.cluster)?.ready) this.#session = sql;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === LOCK_NOT_AVAILABLE) {
        throw new Failure(
          EXIT.config,
          `Another relay is using ${this.#folder.path}. Stop it, or set MERIDIAN_DATA_DIR to another folder.`,
        );
      }
      if (isSilence(error)) throw faultOf(error, '');
      if (!mayPass(error)) throw error;
    } finally {
      if (this.#session !== sql) await sql.end({ timeout: 0 });
    }
    return this.#session === sql;
  }

  async #leave(): Promise<void> {
    const sql = this.#session;
    if (!sql) return;
    this.#session = undefined;
    const silent = setTimeout(() => sql.end({ timeout: 0 }), LEAVE_SECONDS * 1000);
    try {
      // Unlock first, or two that leave together would each count the other.
      await sql`select pg_advisory_unlock_all()`;
      const [{ last }] = await sql<{ last: boolean }[]>`select pg_try_advisory_lock(${IN_USE}) as last`;
      clearTimeout(silent);
      if (last) await stopServer(this.#folder.cluster);
    } catch (error) {
      if (!mayPass(error)) throw error;
    } finally {
      clearTimeout(silent);
      await sql.end({ timeout: 0 });
    }
  }
}
