import postgres, { type Sql } from 'postgres';
import type { Connection, ConnectionOptions } from '../../../schema/database.ts';
import { Failure } from '../../../schema/failure.ts';
import { connectionError, isDiskFull } from '../../../schema/sql.ts';
import { DatabaseFault } from './faults.ts';
import { type Dial, Sockets } from './sockets.ts';

const POOLED = { prepare: false, max_pipeline: 1 };

const SILENCE_SECONDS = 5;
const LOOPBACK = ['localhost', '127.0.0.1', '::1'];

/** Like libpq, it prefers TLS, though not on loopback. Of several hosts, it uses the one that takes writes. */
function openClient({ url }: Connection, options: postgres.Options<Record<string, postgres.PostgresType>>): Sql {
  const sql = url ? postgres(url, options) : postgres(options);
  const chosen = /[?&]ssl(mode)?=/.test(url ?? '') || process.env.PGSSLMODE || process.env.PGSSL;
  const local = sql.options.path || sql.options.host.every((host) => LOOPBACK.includes(host));
  if (!chosen && !local) sql.options.ssl ||= 'prefer';
  if (sql.options.host.length > 1) sql.options.target_session_attrs ??= 'read-write';
  return sql;
}

/** Postgres is away, or slower than any statement here has reason to be, after this many seconds. */
const PATIENCE_SECONDS = 10;

export function openPool(
  connection: Connection,
  size: number,
  patience = PATIENCE_SECONDS,
  socket = dialWatched(connection),
): Sql {
  return openClient(connection, {
    ...connection.options,
    socket,
    max: size,
    idle_timeout: 60,
    connect_timeout: PATIENCE_SECONDS / 2,
    query_timeout: patience,
    cancel_timeout: 2,
    backoff: () => 0.05,
    fetch_types: false,
    onnotice: () => undefined,
    // Every bigint here is a count or a time, far below 2^53.
    types: { bigint: { to: 20, from: [20], serialize: String, parse: Number } },
  });
}

/** For statements that may take any time: a quiet socket is closed if its server does not answer a new session either. */
function dialWatched(connection: Connection): Dial {
  const sockets = new Sockets();
  return async (options, host, port) => {
    const socket = await sockets.dial(options, host, port);
    const check = async (): Promise<void> => {
      const other = openSession(connection, {
        host,
        port,
        connect_timeout: SILENCE_SECONDS,
        target_session_attrs: 'any',
      });
      const end = (): Promise<void> => other.end({ timeout: 0 });
      socket.once('close', end);
      const failure: unknown = await other`select`.catch((error: unknown) => error);
      socket.off('close', end);
      await end();
      if (isSilence(failure)) socket.destroy(connectionError('no answer', 'CONNECT_TIMEOUT'));
      else socket.setTimeout(SILENCE_SECONDS * 1000, check);
    };
    return socket.setTimeout(SILENCE_SECONDS * 1000, check);
  };
}

/** The server accepts or drops what is sent to it, and says nothing. */
export function isSilence(error: unknown): boolean {
  const { code, cause } = error as NodeJS.ErrnoException;
  return code === 'CONNECT_TIMEOUT' || (cause !== undefined && isSilence(cause));
}

/** A client with a single session, so that its locks and settings last until it ends, unless a pooler is in between. */
export function openSession(connection: Connection, extra: ConnectionOptions = {}): Sql {
  const all = {
    connect_timeout: 10,
    ...connection.options,
    max: 1,
    max_lifetime: null,
    ...POOLED,
    onnotice: (): void => {},
    ...extra,
  };
  try {
    return openClient(connection, all);
  } catch (error) {
    // The client reads the URL's certificate files at once.
    const { path, code } = error as NodeJS.ErrnoException;
    throw path ? new DatabaseFault('db-tls', `${path} cannot be read (${code})`) : faultOf(error, '');
  }
}

/** Runs `work` in a session of its own. A database error becomes a Failure, with `remedy` unless it has a better one. */
export async function withSession<T>(
  connection: Connection,
  remedy: string,
  work: (sql: Sql) => Promise<T>,
): Promise<T> {
  const sql = openSession(connection, { socket: dialWatched(connection) });
  try {
    return await work(sql);
  } catch (error) {
    throw error instanceof Failure ? error : faultOf(error, remedy);
  } finally {
    await sql.end({ timeout: 1 });
  }
}

export function faultOf(cause: unknown, remedy: string): DatabaseFault {
  const { message, code = '' } = cause as NodeJS.ErrnoException;
  const text = message || code;
  if (isSilence(cause)) return new DatabaseFault('db-silent', 'Postgres does not answer', { cause });
  if (isDiskFull(cause)) return new DatabaseFault('db-full', `The disk of Postgres is full: ${text}`, { cause });
  if (mayPass(cause)) return new DatabaseFault('db-unreachable', `Postgres cannot be reached: ${text}`, { cause });
  if (/^(55P03|40P01)$/.test(code)) return new DatabaseFault('db-busy', `Postgres: ${text}`, { cause });
  if (/CERT|SSL|TLS|SIGNATURE/.test(code)) return new DatabaseFault('db-tls', `Postgres: ${text}`, { cause });
  return new DatabaseFault('db-refused', `Postgres: ${text}`, { cause, remedy });
}

/** The network failed, or the server is starting, stopping or short of resources (SQLSTATE classes 08, 53 and 57). */
export function mayPass(error: unknown): boolean {
  const { code = '', syscall, message } = error as NodeJS.ErrnoException;
  if (isDiskFull(error)) return true;
  if (code === 'ENOENT') return syscall === 'connect';
  // PgBouncer gives all its errors this one code, so only the text tells a refused login from a busy pool.
  if (code === '08P01') return !/authentication failed|no such (user|database)|unsupported startup/.test(message);
  return /^(08|53|57|CONNECT|QUERY_TIMEOUT|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOST|ENET|EADDRNOTAVAIL)/.test(
    code,
  );
}

/**
 * The connection as it should be used. A pooler announces a process id of its own making. It may not keep prepared
 * statements, and PgBouncer 1.18 loses the answers to pipelined ones, so both are off unless the URL says otherwise.
 */
export async function allowForPooler(connection: Connection, sql: Sql): Promise<Connection> {
  const answer = await sql<{ pid: number }[]>`select pg_backend_pid() as pid`;
  const asIs = answer[0].pid === answer.state.pid || /[?&]prepare=true\b/.test(connection.url ?? '');
  return asIs ? connection : { ...connection, options: { ...connection.options, ...POOLED } };
}
