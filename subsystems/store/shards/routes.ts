import { EXIT, Failure } from '../../../schema/failure.ts';
import { hasSqlState, type Sql, type Transaction } from '../../../schema/sql.ts';
import type { Shard } from './shard.ts';
import type { Shards } from './shards.ts';

interface Route {
  readonly host: string;
  readonly community: number;
}

/** A host that has been in doubt for this long belongs to a transaction that has ended. */
const DOUBT_SECONDS = 60;

const hostTaken = (host: string): Failure => new Failure(EXIT.failed, `${host} already belongs to a community.`);

export async function putHosts(sql: Transaction, id: number, hosts: readonly string[]): Promise<void> {
  await sql`delete from hosts where community = ${id}`;
  for (const host of hosts) {
    await sql`insert into hosts values (${host}, ${id}, ${host === hosts[0]})`.catch((error: unknown) => {
      throw hasSqlState(error, /^23505$/) ? hostTaken(host) : error;
    });
  }
}

/**
 * The directory's hosts. A trigger keeps those of shard 0. Another shard cannot share a transaction with the
 * directory, so its community's hosts are put in doubt here before they change there, and settled afterwards.
 */
export class Routes {
  readonly #shards: Shards;
  /** Not the control pool, which the caller's transaction may have used up. */
  readonly #sql: Sql;

  constructor(shards: Shards) {
    this.#shards = shards;
    this.#sql = shards.home.writes;
  }

  /** The community of each host, which may turn out not to have it. */
  async find(hosts: readonly string[]): Promise<(number | undefined)[]> {
    const routes = await this.#shards.home.control<Route[]>`
      select host, community from routes where host = any (${hosts}::text[])`;
    const found = new Map(routes.map(({ host, community }) => [host, community]));
    return hosts.map((host) => found.get(host));
  }

  /** Call it before a community is purged from a shard. Says whether the directory leads to it there. */
  async doubt(id: number, shard: Shard): Promise<boolean> {
    const { count } = await this.#sql`
      update routes set doubted = now()
      where community = (select community from placements where community = ${id} and shard = ${shard.number})`;
    return count > 0;
  }

  /** Takes hosts for a community on this shard, or fails if another has one. */
  async take(id: number, shard: Shard, hosts: readonly string[]): Promise<void> {
    await this.#sql.begin(async (sql) => {
      await sql`insert into placements values (${id}, ${shard.number}) on conflict do nothing`;
      await sql`update routes set doubted = now() where community = ${id}`;
      for (const host of hosts) {
        const { count } = await sql`
          insert into routes as r values (${host}, ${id}, now())
          on conflict (host) do update set doubted = now() where r.community = ${id}`;
        if (count === 0) throw hostTaken(host);
      }
    });
  }

  /** Lets go of the hosts that the community does not have, and of its placement if it is gone. */
  async settle(id: number): Promise<void> {
    const sql = this.#sql;
    const router = this.#shards.router(id);
    if (!(await router.head())) {
      await sql.batch([
        sql`delete from routes where community = ${id}`,
        sql`delete from placements where community = ${id}`,
      ]);
      return;
    }
    // Under its lock, so that no change is between taking a host and committing it.
    await router.write(({ control }) =>
      control.begin(async (shard) => {
        await shard`select claim(${id}, null)`;
        const hosts = (await shard<Route[]>`select host from hosts where community = ${id}`).map(({ host }) => host);
        await sql.batch([
          sql`delete from routes where community = ${id} and host <> all (${hosts}::text[])`,
          sql`update routes set doubted = null where community = ${id}`,
        ]);
      }),
    );
  }

  /** Settles what a process that died left in doubt. */
  async sweep(): Promise<void> {
    const [route] = await this.#sql<Route[]>`
      update routes set doubted = now() where host = (
        select host from routes where doubted < now() - make_interval(secs => ${DOUBT_SECONDS}) order by doubted limit 1)
      returning community`;
    if (route) await this.settle(route.community);
  }
}
