import { randomBytes } from 'node:crypto';
import { Batcher } from '../../schema/batcher.ts';
import type { Community, Head } from '../../schema/community.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { COMMUNITY, OPERATOR } from '../../schema/grants.ts';
import type { Transaction } from '../../schema/sql.ts';
import type { AccessDelta } from '../../schema/workspace.ts';
import { CommunityStore } from './community-store.ts';
import { withPendingRemovals } from './erasure/eraser.ts';
import { purgePiece, sweep } from './erasure/sweep.ts';
import { readAccess, selectCommunities } from './read/access.ts';
import { putHosts, Routes } from './shards/routes.ts';
import type { Shard } from './shards/shard.ts';
import type { Shards } from './shards/shards.ts';
import { emptiest } from './shards/usage.ts';
import { aboutSettings } from './write/act-details.ts';

export interface NewCommunity extends Pick<Community, 'hosts' | 'mode' | 'self' | 'sealedKey'> {
  readonly owner: string | undefined;
  readonly settings?: Community['settings'];
}

/** A number that no community has had on any shard, and a shard for it. */
export interface NewCommunityId {
  readonly id: number;
  readonly shard: Shard;
  /** Runs the transaction that makes the community live under these hosts, and has the directory point to it. */
  admit<T>(hosts: readonly string[], put: () => Promise<T>): Promise<T>;
}

/** The parts of a community that an operator can change. */
export type CommunityChange = Partial<Pick<Community, 'hosts' | 'mode' | 'settings' | 'state' | 'eraseAt'>>;

/** Which communities there are, on any shard, and their settings and access. Every change raises the community's epoch. */
export class Directory {
  readonly routes: Routes;
  readonly #shards: Shards;
  readonly #lookups = new Batcher((hosts: string[]) => this.routes.find(hosts), { maxWeight: 256 });

  constructor(shards: Shards) {
    this.#shards = shards;
    this.routes = new Routes(shards);
  }

  /** Fails if a shard is away. */
  async list(): Promise<Community[]> {
    await this.#shards.refresh();
    const listOn = ({ control: sql }: Shard): Promise<[Community[], { id: number }[]]> =>
      sql.begin('isolation level repeatable read read only', (tx) => [
        selectCommunities(tx, tx`id not in (select community from absent)`),
        tx<{ id: number }[]>`select community as id from moves where phase <> 'left'`,
      ]);
    const lists = await Promise.all(this.#shards.all.map(listOn));
    const found = new Map(lists.flatMap(([here]) => here).map((community) => [community.id, community]));
    // One that is being switched may be on neither shard's list.
    for (const { id } of lists.flatMap(([, moving]) => moving)) {
      const community = found.get(id) ?? (await this.get(id));
      if (community) found.set(id, community);
    }
    return [...found.values()].sort((a, b) => a.id - b.id);
  }

  async get(id: number): Promise<Community | undefined> {
    const [community] = await this.#shards
      .router(id)
      .read(({ control: sql }) =>
        selectCommunities(sql, sql`id = ${id} and exists (select from heads where community = id)`),
      );
    return community;
  }

  async isEmpty(): Promise<boolean> {
    const found = await this.#shards.home.control`select from communities union all select from placements limit 1`;
    return found.length === 0;
  }

  /** The number of the community that most likely has this host. The other shards answer while the directory is away. */
  lead(host: string): Promise<number | undefined> {
    return this.#shards.ask(this.#lookups.add(host), async ({ control }) => {
      const [route] = await control<{ community: number }[]>`select community from hosts where host = ${host}`;
      return route?.community;
    });
  }

  /** The communities that have any of these hosts, in any state. */
  async find(hosts: readonly string[]): Promise<Community[]> {
    const ids = new Set(await Promise.all(hosts.map((host) => this.lead(host))));
    const found = await Promise.all([...ids].map((id) => (id === undefined ? undefined : this.get(id))));
    return found.filter((community): community is Community => !!community?.hosts.some((host) => hosts.includes(host)));
  }

  /** A community that was purged has none. */
  async heads(ids: readonly number[]): Promise<Map<number, Head>> {
    const heads = await Promise.all(ids.map((id) => this.#shards.router(id).head()));
    return new Map(heads.flatMap((head, i) => (head ? [[ids[i], head]] : [])));
  }

  /** The community as it is now, with what was recorded after number `after`. */
  access(id: number, after: number, pause?: () => Promise<void>): Promise<AccessDelta | undefined> {
    return this.#shards.router(id).read(({ control }) => readAccess(control, id, after, null, pause));
  }

  /** The community as it was, or as its dated grants will make it, at some time. */
  accessAt(id: number, time: Date): Promise<AccessDelta | undefined> {
    return this.#shards.router(id).read(({ control }) => readAccess(control, id, 0, time));
  }

  /** Candidates: the communities of which a key has ever been made an owner, up to `most` from each shard. */
  async everOwnedBy(key: string, after: number, most: number): Promise<number[]> {
    await this.#shards.refresh();
    const rows = await Promise.all(
      this.#shards.all.map(
        ({ reads }) => reads<{ community: number }[]>`
          select distinct community from grants
          where subject = ${key} and community > ${after} and scope = ${COMMUNITY} and role = 'owner'
          order by community limit ${most}`,
      ),
    );
    return [...new Set(rows.flat().map(({ community }) => community))].sort((a, b) => a - b);
  }

  /** A number for a new community, on the emptiest shard that answers. */
  async allot(): Promise<NewCommunityId> {
    const { home } = this.#shards;
    const [[{ id }]] = await Promise.all([
      home.control<{ id: number }[]>`select nextval('communities_id_seq') as id`,
      this.#shards.refresh(),
    ]);
    const shard = await emptiest(this.#shards.all);
    const admit: NewCommunityId['admit'] = async (hosts, put) => {
      if (shard === home) return put();
      await this.routes.take(id, shard, hosts);
      return put().finally(() => this.#settle(id));
    };
    return { id, shard, admit };
  }

  async create(community: NewCommunity): Promise<Community> {
    const { id, shard, admit } = await this.allot();
    return admit(community.hosts, () => this.#insert(shard, id, community));
  }

  #insert(
    shard: Shard,
    id: number,
    { hosts, mode, self, sealedKey, owner, settings }: NewCommunity,
  ): Promise<Community> {
    return shard.control.begin(async (sql) => {
      await sql`
        insert into communities (id, mode, salt, self, sealed_key, settings) overriding system value
        values (${id}, ${mode}, ${randomBytes(16).toString('base64url')}, ${self}, ${sealedKey}, ${sql.json({ ...settings })})`;
      await sql`insert into heads (community) values (${id})`;
      await sql`select claim(${id}, null)`;
      await putHosts(sql, id, hosts);
      await sql`select record_act(${id}, 'community_created', ${JSON.stringify({ hosts, mode, settings })}::text::jsonb)`;
      const grants = owner
        ? [{ subject: owner, scope: COMMUNITY, role: 'owner', justification: 'created the community' }]
        : [];
      await sql`select from put_change(${id}, 0, ${OPERATOR}, null, ${sql.json({ grants })}, true)`;
      // No member list is published until someone joins.
      await sql`select raise_epoch(${id})`;
      return (await selectCommunities(sql, sql`id = ${id}`))[0];
    });
  }

  /** Erases a deleted community whose grace period is over, in short transactions. */
  async purge(id: number): Promise<void> {
    const router = this.#shards.router(id);
    if (await router.head()) while (await this.#purgePiece(router.shard, id));
  }

  /** Does one short piece of each kind of erasing that is due on a shard, and says whether there was any. */
  sweep(shard: Shard): Promise<boolean> {
    return sweep(shard.control, (id) => this.#purgePiece(shard, id));
  }

  /** Likewise for the copies that nobody waits for, or whose pod has died. It may have to read an archive. */
  async sweepRemovals({ control }: Shard): Promise<boolean> {
    const community = await withPendingRemovals(control);
    if (!community) return false;
    await new CommunityStore(
      this.#shards.router(community.id),
      community,
      this.#shards.shared.tableSets,
    ).eraser.sweep();
    return true;
  }

  /** Applies what `decide` makes of the community's current state, under its lock. */
  async change(id: number, decide: (community: Community) => CommunityChange): Promise<Community> {
    let rerouted = false;
    const apply = async (shard: Shard, sql: Transaction): Promise<Community> => {
      await sql`select claim(${id}, null)`;
      const [before] = await selectCommunities(sql, sql`id = ${id}`);
      // Its hosts go with the first piece that is purged, and after that it cannot be brought back whole.
      if (before.hosts.length === 0) throw new Failure(EXIT.failed, 'The community is being erased.');
      const change = decide(before);
      const after: Community = { ...before, ...change };
      await sql`
        update communities set state = ${after.state}, mode = ${after.mode}, erase_at = ${after.eraseAt},
          settings = ${sql.json({ ...after.settings })}
        where id = ${id}`;
      if (after.mode !== before.mode) {
        await sql`update publications set wanted = epoch + 1 from heads h where h.community = ${id} and publications.community = ${id}`;
      }
      if (change.hosts && shard !== this.#shards.home) {
        rerouted = true;
        await this.routes.take(id, shard, change.hosts);
      }
      if (change.hosts) await putHosts(sql, id, change.hosts);
      const detail = { ...change, ...(change.settings && aboutSettings(before.settings, change.settings)) };
      await sql`select record_act(${id}, 'community_changed', ${JSON.stringify(detail)}::text::jsonb), raise_epoch(${id})`;
      return after;
    };
    try {
      return await this.#shards.router(id).write((shard) => shard.control.begin((sql) => apply(shard, sql)));
    } finally {
      if (rerouted) await this.#settle(id);
    }
  }

  async #purgePiece(shard: Shard, id: number): Promise<boolean> {
    const routed = shard !== this.#shards.home && (await this.routes.doubt(id, shard));
    const more = await purgePiece(shard.control, id);
    if (routed && !more) await this.#settle(id);
    return more;
  }

  /** The change itself stands if this fails, and a sweep settles it later. */
  async #settle(id: number): Promise<void> {
    await this.routes.settle(id).catch(() => undefined);
  }
}
