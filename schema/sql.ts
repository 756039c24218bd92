import postgres from 'postgres';

export type Sql = postgres.Sql;
export type Transaction = postgres.TransactionSql;

/** A pool or a transaction. */
export type Queries = Sql | Transaction;

/** A statement that is built and not yet sent, so that it can go in another's transaction. */
export type Statement = postgres.PendingQuery<postgres.Row[]>;

/** Runs one statement, written as a tagged template. A pool, a transaction and a `RoutedSql` can each do that. */
export type Querier = <Rows extends readonly (object | undefined)[] = postgres.Row[]>(
  template: TemplateStringsArray,
  ...values: readonly postgres.SerializableParameter[]
) => Promise<postgres.RowList<Rows>>;

/** Runs work on the pool of the shard where a community is, and again elsewhere if the community has moved meanwhile. */
export type Route = <Result>(work: (sql: Sql) => PromiseLike<Result>) => Promise<Result>;

/** A community's database. A statement is sent at once, so build batches, fragments and transactions inside `run`. */
export type RoutedSql = Querier & { readonly run: Route };

export function routedSql(run: Route): RoutedSql {
  const query: Querier = (template, ...values) => run((sql) => sql(template, ...values));
  return Object.assign(query, { run });
}

/** An array parameter of items that need no quoting, which is most of the driver's cost for arrays. */
export function plainArray(items: readonly (number | string)[]): string {
  return `{${items.join()}}`;
}

/** An array in binary form has a header of this size, and then a length and a value for each element. */
export const ARRAY_HEADER_BYTES = 20;

export function hasSqlState(error: unknown, state: RegExp): boolean {
  return error instanceof postgres.PostgresError && state.test(error.code);
}

/** The write was decided in an access epoch that has ended, and nothing of it was done. */
export function isStaleEpoch(error: unknown): boolean {
  return hasSqlState(error, /^MR001$/);
}

/** The community is being moved off this shard, and nothing was done. */
export function isFencedOff(error: unknown): boolean {
  return hasSqlState(error, /^MR015$/);
}

/** Postgres objected to the data or to a limit, rather than being away. */
export function isDataError(error: unknown): boolean {
  return hasSqlState(error, /^(22|23|54|P0)/);
}

/** A new session that cannot write Postgres's catalogue cache gets an internal error, whose text is never translated. */
export function isDiskFull(error: unknown): boolean {
  if (hasSqlState(error, /^53100$/)) return true;
  return hasSqlState(error, /^XX000$/) && (error as Error).message.startsWith('could not write init file');
}

/** Postgres is away, restarting, full or not answering: the same call may work later. */
export function isUnreachable(error: unknown): boolean {
  const code = (error as NodeJS.ErrnoException).code ?? '';
  return hasSqlState(error, /^(08|53|57)/) || /^(CONNECT|QUERY_TIMEOUT|ECONN|CANCEL_UNANSWERED)/.test(code);
}

/** An error for which `isUnreachable` holds. */
export function connectionError(message: string, code = 'CONNECTION_GIVEN_UP'): Error {
  return Object.assign(new Error(message), { code });
}

/** The base of a class whose statements all concern one community. */
export abstract class CommunitySql<Connection extends Querier = RoutedSql> {
  protected readonly sql: Connection;
  protected readonly community: number;

  constructor(sql: Connection, community: number) {
    this.sql = sql;
    this.community = community;
  }

  /** How far a consumer has come in the community's log. */
  async cursorOf(consumer: string): Promise<number> {
    const [cursor] = await this.sql<{ seq: number }[]>`
      select seq from cursors where community = ${this.community} and consumer = ${consumer}`;
    return cursor?.seq ?? 0;
  }

  /** Runs a statement in a transaction that holds the community's lock. */
  protected async claiming<Rows extends postgres.Row[]>(
    this: CommunitySql,
    build: (sql: Sql) => postgres.PendingQuery<Rows>,
  ): Promise<Rows> {
    const [, rows] = await this.sql.run((sql) => sql.batch([sql`select claim(${this.community}, null)`, build(sql)]));
    return rows;
  }
}
