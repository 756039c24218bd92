import { cpus, totalmem } from 'node:os';
import { POD_CONNECTIONS } from '../../../schema/database.ts';

export type ServerSettings = Record<string, string | number>;

/** Any command may be the one that starts the server, so this follows from the machine alone. */
export const MOST_EMBEDDED_PODS = Math.max(8, cpus().length);
/** The pods' supervisor, and commands. */
const OTHER_PROCESSES = 4;
/** A process's lease on the server, and a session that checks the schema or a quiet socket. */
const SESSIONS = 2;
/** Postgres keeps these for superusers. */
const RESERVED = 3;

/** Settings for a write-heavy relay that shares the machine with its database. */
export function tunedSettings(): ServerSettings {
  const megabytes = Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20;
  const share = (fraction: number, least: number, most: number): string =>
    `${Math.round(Math.min(Math.max(megabytes * fraction, least), most))}MB`;
  return {
    fsync: 'on',
    full_page_writes: 'on',

    max_connections: (MOST_EMBEDDED_PODS + OTHER_PROCESSES) * (POD_CONNECTIONS + SESSIONS) + RESERVED,

    shared_buffers: share(1 / 4, 64, 8192),
    effective_cache_size: share(1 / 2, 128, 65_536),
    work_mem: share(1 / 512, 4, 32),
    maintenance_work_mem: share(1 / 32, 32, 512),
    random_page_cost: 1.1,
    // Queries stop at their limit, so a parallel plan would only take cores from the relay.
    max_parallel_workers_per_gather: 0,

    // Event ids are random, so after each checkpoint nearly every index page is logged whole. Keep checkpoints rare.
    checkpoint_timeout: '15min',
    max_wal_size: share(1 / 4, 1024, 4096),
    wal_buffers: share(1 / 128, 16, 64),

    // Index-only scans read the table for every page that vacuum has not yet marked visible.
    autovacuum_naptime: '5s',
    autovacuum_vacuum_insert_scale_factor: 0.02,
    autovacuum_vacuum_scale_factor: 0.05,
    autovacuum_vacuum_cost_limit: 2000,

    // Statements, details and the messages of level ERROR can quote an event. LOG ranks above ERROR here.
    log_min_messages: 'log',
    log_min_error_statement: 'panic',
    log_error_verbosity: 'terse',
    log_checkpoints: 'off',
    log_autovacuum_min_duration: -1,
  };
}
