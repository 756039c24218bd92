import type { BlobOwner } from '../../schema/blobs.ts';
import { CommunitySql, plainArray, type Querier, type Queries, type Statement } from '../../schema/sql.ts';

export interface RepositoryId {
  readonly owner: string;
  readonly name: string;
}

/** A repository's row. */
export interface Pointer {
  readonly manifest: string;
  readonly scope: number;
  readonly label: string;
  readonly statedAt: number;
}

export interface Swap {
  readonly epoch: number | null;
  readonly from: Pointer | undefined;
  readonly to: Pointer;
  /** The size of the packs that it then has. */
  readonly bytes: number;
  /** The objects that it starts and stops naming, with the two manifests. */
  readonly added: readonly string[];
  readonly dropped: readonly string[];
}

const SWEPT_AT_ONCE = 50;

/**
 * The pointers, and the list of litter. An object is listed before it is written, and the swap that makes it part of a
 * repository takes it off the list, so whatever a failed push or a dead pod leaves is swept.
 */
export class RepositoryStore extends CommunitySql<Querier> {
  async find({ owner, name }: RepositoryId): Promise<Pointer | undefined> {
    const [row] = await this.sql<Pointer[]>`
      select manifest, scope, label, stated_at as "statedAt" from repositories
      where community = ${this.community} and owner = ${owner} and name = ${name}`;
    return row;
  }

  /** These keys' repositories that belong to a channel. */
  inChannels(owners: readonly string[]): Promise<{ owner: string; name: string; scope: number }[]> {
    return this.sql`
      select owner, name, scope from repositories
      where community = ${this.community} and owner = any (${plainArray(owners)}::text[]) and scope > 0`;
  }

  /** Whether the log shows that someone deleted this announcement, and that it did not just expire or vanish. */
  async wasDeleted(announcementId: string): Promise<boolean> {
    const rows = await this.sql`
      select from acts
      where substring(event_id for 4) = decode(left(${announcementId}, 8), 'hex')
        and event_id = decode(${announcementId}, 'hex') and community + 0 = ${this.community}
        and action in ('deleted', 'moderated')`;
    return rows.length > 0;
  }

  /** How many repositories a community has, and whether one has this label. */
  async census(label: string): Promise<{ count: number; taken: boolean }> {
    const [row] = await this.sql<{ count: number; taken: boolean }[]>`
      select count(*), coalesce(bool_or(label = ${label}), false) as taken
      from repositories where community = ${this.community}`;
    return row;
  }

  /** The compare-and-swap, for the caller's transaction. */
  swap(sql: Queries, { owner, name }: RepositoryId, swap: Swap): Statement {
    const { manifest, scope, label, statedAt } = swap.to;
    return sql`
      select swap_manifest(${this.community}, ${swap.epoch}, ${swap.from?.manifest ?? null},
        row(${this.community}, ${owner}, ${name}, ${manifest}, ${scope}, ${label}, ${statedAt}, null, ${swap.bytes})::repositories,
        ${plainArray(swap.added)}, ${plainArray(swap.dropped)})`;
  }

  /** Notes whether a repository is abandoned, and says for how many seconds it has been. */
  async noteAbandoned({ owner, name }: RepositoryId, abandoned: boolean): Promise<number> {
    const [row] = await this.sql<{ seconds: number | null }[]>`
      update repositories set abandoned = case when ${abandoned} then coalesce(abandoned, now()) end
      where community = ${this.community} and owner = ${owner} and name = ${name}
      returning extract(epoch from now() - abandoned)::float8 as seconds`;
    return row?.seconds ?? 0;
  }

  /** Removes the row and makes litter of its objects, unless it has moved on from `pointer`. */
  async erase({ owner, name }: RepositoryId, pointer: Pointer, objects: readonly string[]): Promise<void> {
    await this.sql`
      with gone as (
        delete from repositories
        where community = ${this.community} and owner = ${owner} and name = ${name} and manifest = ${pointer.manifest}
        returning community)
      insert into git_litter (community, name, due)
      select community, unnest(${plainArray(objects)}::text[]), now() from gone`;
  }

  async expect(names: readonly string[]): Promise<void> {
    await this
      .sql`insert into git_litter (community, name) select ${this.community}, unnest(${plainArray(names)}::text[])`;
  }

  /** Has the next sweep take those of these that no swap has. */
  async giveUp(names: readonly string[]): Promise<void> {
    await this.sql`
      update git_litter set due = now() where community = ${this.community} and name = any (${plainArray(names)}::text[])`;
  }
}

/** Deletes some of the litter that one database lists and that is due, and says whether there may be more. */
export async function sweepLitter(
  sql: Querier,
  erase: (community: BlobOwner, name: string) => Promise<void>,
): Promise<boolean> {
  // Moving `due` keeps other pods off it, and brings it round again if this one fails.
  const rows = await sql<(BlobOwner & { name: string })[]>`
      with taken as (
        select community, name from git_litter where due <= now() and community not in (select community from absent)
        limit ${SWEPT_AT_ONCE} for update skip locked)
      update git_litter l set doomed = true, due = now() + interval '10 minutes'
      from taken t join communities c on c.id = t.community
      where l.community = t.community and l.name = t.name
      returning c.id, c.self, l.name`;
  for (const row of rows) {
    await erase(row, row.name);
    await sql`delete from git_litter where community = ${row.id} and name = ${row.name}`;
  }
  return rows.length === SWEPT_AT_ONCE;
}
