import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sql } from '../../schema/sql.ts';

export const POD_BEAT_MS = 500;
/** A pod that has been silent this long was killed. */
const SILENCE_MS = 2000;

/** One pod's row among those that use a database. It takes no session lock, which a pooler would not keep. */
export class PodRegistration {
  readonly #sql: Sql;
  readonly #id = randomUUID();
  readonly #clustered: boolean;

  constructor(sql: Sql, clustered: boolean) {
    this.#sql = sql;
    this.#clustered = clustered;
  }

  /** Joins, unless another pod is alive and the two would not share a bus. A row from a killed pod is waited out. */
  async join(): Promise<boolean> {
    await this.beat();
    const [{ now: began }] = await this.#sql<{ now: Date }[]>`select now()`;
    for (;;) {
      await this
        .#sql`delete from pods where seen < now() - ${SILENCE_MS} * interval '1 millisecond' and id <> ${this.#id}`;
      const rivals = await this.#sql<{ seen: Date }[]>`
        select seen from pods where id <> ${this.#id} and not (clustered and ${this.#clustered})`;
      if (rivals.length === 0) return true;
      if (rivals.some(({ seen }) => seen > began)) {
        await this.leave();
        return false;
      }
      await sleep(POD_BEAT_MS / 5);
    }
  }

  async beat(): Promise<void> {
    // Losing a beat in a crash costs nothing, so it does not wait for the disk.
    await this.#sql.batch([
      this.#sql`select set_config('synchronous_commit', 'off', true)`,
      this.#sql`
        insert into pods (id, clustered) values (${this.#id}, ${this.#clustered})
        on conflict (id) do update set seen = now()`,
    ]);
  }

  async leave(): Promise<void> {
    await this.#sql`delete from pods where id = ${this.#id}`;
  }
}

/** The pods that are running, by whether they have a bus. The embedded database's pod keeps no row. */
export async function countPods(sql: Sql): Promise<{ clustered: number; alone: number }> {
  const [pods] = await sql<{ clustered: number; alone: number }[]>`
    select count(*) filter (where clustered) as clustered, count(*) filter (where not clustered) as alone
    from pods where seen > now() - ${SILENCE_MS} * interval '1 millisecond'`;
  return pods;
}
