import type { Sql } from 'postgres';
import type { Community } from '../../../schema/community.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import type { VerifiedIdentity } from '../../../schema/hosting/allow.ts';
import type { Store } from '../../../subsystems/store/index.ts';

/** What hosting keeps in the deployment's directory. Who owns a community is not here, but among its grants. */
export class Registry {
  readonly #store: Store;
  readonly #sql: Sql;

  constructor(store: Store) {
    this.#store = store;
    this.#sql = store.jobs.sql;
  }

  /** The communities that count against an account. Those that have been erased are forgotten here. */
  async chargedTo(account: string): Promise<Community[]> {
    const rows = await this.#sql<{ community: number }[]>`
      select community from registrations where account = ${account} and community is not null order by id`;
    const charged = await Promise.all(rows.map(({ community }) => this.#find(community)));
    return charged.filter((community) => community !== undefined);
  }

  /**
   * Takes a place in the account's quota for the community that `make` returns, or returns nothing if none is left.
   * A community may be on another database, so the place is held first. That of a pod that dies is free in a minute.
   */
  async charge(
    person: VerifiedIdentity,
    quota: number,
    make: () => Promise<Community>,
  ): Promise<Community | undefined> {
    const { account, email = null } = person;
    await this.chargedTo(account);
    const [, , [place]] = await this.#sql.begin((sql) => [
      sql`select pg_advisory_xact_lock(hashtextextended(${account}, 0))`,
      sql`delete from registrations where account = ${account} and community is null and made < now() - interval '1 minute'`,
      sql<{ id: number }[]>`
        insert into registrations (account, email) select ${account}, ${email}
        where (select count(*) from registrations where account = ${account}) < ${quota} returning id`,
    ]);
    if (!place) return undefined;
    try {
      const community = await make();
      await this.#sql.begin((sql) => [
        sql`delete from registrations where community = ${community.id}`,
        sql`update registrations set community = ${community.id} where id = ${place.id}`,
      ]);
      return community;
    } finally {
      await this.#sql`delete from registrations where id = ${place.id} and community is null`;
    }
  }

  /** An email address is not kept beyond the community that it registered. */
  async forgetErased(): Promise<void> {
    const rows = await this.#sql<
      { community: number }[]
    >`select community from registrations where community is not null`;
    const live = new Set((await this.#store.directory.list()).map(({ id }) => id));
    for (const { community } of rows) if (!live.has(community)) await this.#find(community);
  }

  async #find(id: number): Promise<Community | undefined> {
    const community = await this.#store.directory.get(id);
    if (community?.hosts.length) return community;
    await this.#sql`delete from registrations where community = ${id}`;
    return undefined;
  }

  async payerOf(community: number): Promise<VerifiedIdentity | undefined> {
    const [row] = await this.#sql<{ account: string; email: string | null }[]>`
      select account, email from registrations where community = ${community}`;
    return row && { account: row.account, email: row.email ?? undefined };
  }

  /** Candidates: the communities of which a key has ever been made an owner, up to `most` from each shard. */
  async everOwnedBy(key: string, after: number, most: number): Promise<number[]> {
    const { shards } = this.#store;
    await shards.refresh();
    const rows = await Promise.all(
      shards.all.map(
        ({ reads }) => reads<{ community: number }[]>`
          select distinct community from grants
          where subject = ${key} and community > ${after} and scope = ${COMMUNITY} and role = 'owner'
          order by community limit ${most}`,
      ),
    );
    return [...new Set(rows.flat().map(({ community }) => community))].sort((a, b) => a - b);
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
