import { MOST_SEATS, type Seat } from '../../schema/huddle.ts';
import type { ExtraStatements } from '../../schema/jobs.ts';
import { CommunitySql, plainArray, type Sql } from '../../schema/sql.ts';
import type { TableSet } from '../../schema/tables.ts';

const ABANDONED_SECONDS = 10;

/** The seats of audio rooms. They are taken and freed under the community's lock, so every pod sees one roster. */
export class Seats extends CommunitySql {
  /** None if the room is full or speaks another version. Indexes are used in rotation, so that a new peer is not mistaken for one that has just left. */
  async take(scope: number, pubkey: string, version: number): Promise<Seat | undefined> {
    const [seat] = await this.claiming(
      (sql) => sql<Seat[]>`
      with room as (select * from seats where community = ${this.community} and scope = ${scope})
      insert into seats (community, scope, peer_index, version, pubkey, announced)
      select ${this.community}, ${scope}, free, ${version}, ${pubkey}, false from generate_series(0, 254) free
      where free not in (select peer_index from room) and (select count(*) from room) < ${MOST_SEATS}
        and not exists (select from room where version <> ${version})
      order by free <= (select peer_index from room order by id desc limit 1), free limit 1
      returning id, pubkey, peer_index as index, version`,
    );
    return seat;
  }

  /** The room's roster, after renewing the seats that this pod holds. */
  roster(scope: number, renewed: readonly number[]): Promise<Seat[]> {
    return this.sql<Seat[]>`
      with renewal as (update seats set seen = now() where id = any (${plainArray(renewed)}))
      select id, pubkey, peer_index as index, version from seats
      where community = ${this.community} and scope = ${scope} order by id`;
  }

  /** Whether the seat is held, and its holder's arrival has yet to be stored. */
  async isUnannounced(id: number): Promise<boolean> {
    return (await this.sql`select from seats where id = ${id} and not announced`).length > 0;
  }

  /** For the act that stores the arrival. */
  announce(id: number): ExtraStatements {
    return (sql) => [sql`update seats set announced = true where id = ${id}`];
  }

  /** For an act of the community, which it fails as stale if the seat is gone, or `last` no longer holds. */
  free(scope: number, id: number, last: boolean): ExtraStatements {
    return (sql) => [sql`select free_seat(${this.community}, ${scope}, ${id}, ${last})`];
  }
}

/** The seats on a shard whose pods have stopped renewing them. */
export function abandonedSeats(
  sql: Sql,
): Promise<(Pick<Seat, 'id' | 'pubkey'> & { community: number; scope: number })[]> {
  return sql`
    select community, scope, id, pubkey from seats
    where seen < now() - ${ABANDONED_SECONDS} * interval '1 second' and community not in (select community from absent)
    order by id limit 100`;
}

export const huddleTables: TableSet = {
  leftOut: { seats: 'ends with its connection' },
};
