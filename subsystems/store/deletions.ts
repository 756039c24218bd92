import { lowestSortKey } from '../../schema/index-entry.ts';
import type { IndexKeys } from '../../schema/index-keys.ts';
import { isRelayOnly } from '../../schema/kinds.ts';
import { plainArray } from '../../schema/sql.ts';
import type { ShardRouter } from './shards/router.ts';

const PAGE = 500;

/** The ids of one community's deleted events, for export and import. */
export class DeletionStore {
  readonly #router: ShardRouter;
  readonly #id: number;
  readonly #indexKeys: IndexKeys;

  constructor(router: ShardRouter, id: number, indexKeys: IndexKeys) {
    this.#router = router;
    this.#id = id;
    this.#indexKeys = indexKeys;
  }

  /** Erases events and keeps them out. With `after`, it spares any that is here unless it was imported above that number. */
  async bar(ids: readonly string[], after?: number): Promise<{ erased: number; spared: number }> {
    const total = { erased: 0, spared: 0 };
    for (const rest = [...new Set(ids)]; rest.length > 0; ) {
      const page = rest.splice(0, PAGE);
      const [{ erased, spared }] = await this.#router.writes<(typeof total)[]>`
        select * from bar_events(${this.#id}, ${plainArray(page.map((id) => this.#indexKeys.id(id)))}, ${plainArray(page)},
          ${after ?? null})`;
      total.erased += erased;
      total.spared += spared;
    }
    return total;
  }

  /** Whether a key has vanished, or has deleted this address of its own, at or after a second. */
  async hasErased(author: string, address: string, second: number): Promise<boolean> {
    const key = this.#indexKeys.author(author);
    const rows = await this.#router.reads`
      select from tombstones
      where author = ${key} and target in (${key}, ${this.#indexKeys.address(address)}) and until >= ${lowestSortKey(second)}`;
    return rows.length > 0;
  }

  /** In pages, which may be empty and may repeat an id. A banned event is not among them, since a ban can be lifted. */
  async *list(): AsyncGenerator<string[]> {
    for (let after: number | undefined = 0; after !== undefined; ) {
      const acts: { seq: number; id: string | null; kind: number }[] = await this.#router.reads`
        select seq, event_kind as kind,
          case when action in ('deleted', 'vanished', 'channel_deleted') then encode(event_id, 'hex') end as id
        from acts where community = ${this.#id} and seq > ${after} order by seq limit ${PAGE}`;
      yield acts.flatMap(({ id, kind }) => (id && !isRelayOnly(kind) ? id : []));
      after = acts.at(-1)?.seq;
    }
    for (let after: string | undefined = ''; after !== undefined; ) {
      const barred: { id: string }[] = await this.#router.reads`
        select encode(event_id, 'hex') as id from barred_events
        where community = ${this.#id} and event_id > decode(${after}, 'hex') order by event_id limit ${PAGE}`;
      yield barred.map(({ id }) => id);
      after = barred.at(-1)?.id;
    }
  }
}
