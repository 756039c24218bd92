import type { Sql } from 'postgres';
import type { Community } from '../../schema/community.ts';
import type { VerifiedIdentity } from '../../schema/hosting/allow.ts';
import type { Querier } from '../../schema/sql.ts';
import type { TableSet } from '../../schema/tables.ts';

interface Directory {
  get(id: number): Promise<Community | undefined>;
  list(): Promise<Community[]>;
}

/** What hosting keeps in the deployment's directory. Who owns a community is not here, but among its grants. */
export class Registry {
  readonly #directory: Directory;
  readonly #sql: Sql;

  constructor(sql: Sql, directory: Directory) {
    this.#directory = directory;
    this.#sql = sql;
  }

  /** The communities that count against an account. Those that have been erased are forgotten here. */
  async chargedTo(account: string): Promise<Community[]> {
    const rows = await this.#sql<{ community: number }[]>`
      select community from registrations where account = ${account} and community is not null order by id`;
    const charged = await Promise.all(rows.map(({ community }) => this.#find(community)));
    return charged.filter((community) => community !== undefined);
  }

  /**
   * Charges to the account's quota the community that `make` returns, or returns nothing if it is used up.
   * A community may be on another database, so a row is reserved first. One that a dead pod reserved lapses in a minute.
   */
  async charge(
    person: VerifiedIdentity,
    quota: number,
    make: () => Promise<Community>,
  ): Promise<Community | undefined> {
    const { account, email = null } = person;
    await this.chargedTo(account);
    const [, , [reserved]] = await this.#sql.begin((sql) => [
      sql`select pg_advisory_xact_lock(hashtextextended(${account}, 0))`,
      sql`delete from registrations where account = ${account} and community is null and made < now() - interval '1 minute'`,
      sql<{ id: number }[]>`
        insert into registrations (account, email) select ${account}, ${email}
        where (select count(*) from registrations where account = ${account}) < ${quota} returning id`,
    ]);
    if (!reserved) return undefined;
    try {
      const community = await make();
      await this.#sql.begin((sql) => [
        sql`delete from registrations where community = ${community.id}`,
        sql`update registrations set community = ${community.id} where id = ${reserved.id}`,
      ]);
      return community;
    } finally {
      await this.#sql`delete from registrations where id = ${reserved.id} and community is null`;
    }
  }

  /** An email address is not kept beyond the community that it registered. */
  async forgetErased(): Promise<void> {
    const rows = await this.#sql<
      { community: number }[]
    >`select community from registrations where community is not null`;
    const live = new Set((await this.#directory.list()).map(({ id }) => id));
    for (const { community } of rows) if (!live.has(community)) await this.#find(community);
  }

  async #find(id: number): Promise<Community | undefined> {
    const community = await this.#directory.get(id);
    if (community?.hosts.length) return community;
    await this.#sql`delete from registrations where community = ${id}`;
    return undefined;
  }

  async payerOf(community: number): Promise<VerifiedIdentity | undefined> {
    const [row] = await this.#sql<{ account: string; email: string | null }[]>`
      select account, email from registrations where community = ${community}`;
    return row && { account: row.account, email: row.email ?? undefined };
  }

  /** Whether this is the first use of the token with this signature. Each use also forgets some that have expired. */
  async spendToken(sig: string, expiresAt: number): Promise<boolean> {
    const { count } = await this.#sql`
      with expired as (
        delete from hosting_tokens where sig in (
          select sig from hosting_tokens where expires_at < now() order by expires_at limit 100 for update skip locked))
      insert into hosting_tokens values (decode(${sig}, 'hex'), to_timestamp(${expiresAt})) on conflict do nothing`;
    return count === 1;
  }
}

/** What a community stores. */
export interface Usage {
  readonly events: number;
  readonly eventBytes: number;
  readonly mediaBytes: number;
  readonly gitBytes: number;
  /** The sum of the three, which the ceiling `storedMb` bounds. */
  readonly storedBytes: number;
  /** Part of its log is still to be counted. */
  readonly counting: boolean;
}

/** The most new events that one call counts for a community. */
const PIECE = 20_000;

/** Counts the next piece of a community's log, and gives its totals. */
export async function usageOf({ id, tables }: { id: number; tables: Querier }): Promise<Usage> {
  const [usage] = await tables<Omit<Usage, 'storedBytes'>[]>`
    select events, bytes as "eventBytes", counting,
      coalesce((select bytes from upload_totals where community = ${id} and owner = ''), 0) as "mediaBytes",
      (select coalesce(sum(bytes), 0)::bigint from repositories where community = ${id}) as "gitBytes"
    from count_usage(${id}, ${PIECE})`;
  return { ...usage, storedBytes: usage.eventBytes + usage.mediaBytes + usage.gitBytes };
}

export const hostingTables: TableSet = {
  leftOut: {
    usage_totals: 'counted again when it is next asked for',
    usage_spans: 'counted again when it is next asked for',
    registrations: "the deployment's own",
    hosting_tokens: "the deployment's own",
  },
};
