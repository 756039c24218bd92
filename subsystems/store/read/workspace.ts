import type { LoggedAct } from '../../../schema/consumer.ts';
import { CommunitySql, plainArray, type Querier } from '../../../schema/sql.ts';
import type { Mark, Marks, MarkType } from '../../../schema/workspace.ts';

export interface Publication {
  readonly scope: number;
  /** The epoch in which it last changed, and the one that its published state shows. */
  readonly wanted: number;
  readonly done: number;
}

export type Listed<Type extends MarkType> = Mark<Type> & { readonly detail: Marks[Type]; readonly seq: number };

/** Reads one community's registries. They are written by `CommunityStore.change`. */
export class WorkspaceStore extends CommunitySql<Querier> {
  /** What became of a command that has come before. */
  async earlier(command: string): Promise<{ refused: boolean } | undefined> {
    const [row] = await this.sql<{ refused: boolean }[]>`
      select refused from commands where community = ${this.community} and id = decode(${command}, 'hex')`;
    return row;
  }

  async mark<Type extends MarkType>(type: Type, key: string): Promise<Marks[Type] | undefined> {
    const [row] = await this.sql<{ detail: string }[]>`
      select detail from marks where community = ${this.community} and type = ${type} and key = ${key} and detail is not null`;
    return row && JSON.parse(row.detail);
  }

  /** The oldest marks of a type whose keys begin with `prefix`. */
  async marks<Type extends MarkType>(type: Type, prefix: string, limit: number, after = 0): Promise<Listed<Type>[]> {
    const rows = await this.sql<{ key: string; seq: number; detail: string }[]>`
      select key, seq, detail from marks
      where community = ${this.community} and type = ${type} and key >= ${prefix} and key < ${`${prefix}~`}
        and detail is not null and seq > ${after}
      order by seq limit ${limit}`;
    return rows.map((row) => ({ ...row, type, detail: JSON.parse(row.detail) }));
  }

  /** The first administrative acts above `after`, and up to `through`. */
  actsBetween(after: number, through: number, limit: number): Promise<Pick<LoggedAct, 'action' | 'detail'>[]> {
    return this.sql`
      select action, detail from acts
      where community = ${this.community} and seq > ${after} and seq <= ${through} and event_id is null order by seq limit ${limit}`;
  }

  /** Of these 8-digit prefixes, the ones that begin the id of an event that is, or once was, in this community. */
  async knownPrefixes(prefixes: readonly string[]): Promise<Set<string>> {
    const rows = await this.sql<{ prefix: string }[]>`
      select prefix from unnest(${plainArray(prefixes)}::text[]) prefix
      where (select true from stored where id between (prefix || repeat('0', 24))::uuid and (prefix || repeat('f', 24))::uuid
               and community + 0 = ${this.community} order by id limit 1)
        or (select true from acts where substring(event_id for 4) = decode(prefix, 'hex') and event_id is not null
              and community + 0 = ${this.community} limit 1)`;
    return new Set(rows.map(({ prefix }) => prefix));
  }

  /** The audiences that the events with these ids had, of those that were here and have been removed. */
  formerAudiences(ids: readonly string[]): Promise<{ id: string; audience: number }[]> {
    return this.sql`
      select id, audience from unnest(${plainArray(ids)}::text[]) id, lateral (
        select event_audience as audience from acts
        where substring(event_id for 4) = decode(left(id, 8), 'hex') and event_id = decode(id, 'hex')
          and community + 0 = ${this.community}
        limit 1) removal`;
  }

  /** The keys whose role in a scope may have changed since it was last published, and when that read the grants. */
  async unannounced(scope: number) {
    const [{ keys, shown_at: shownAt }] = await this.sql<{ keys: string[]; shown_at: number }[]>`
      select to_json(array(select jsonb_object_keys(moved))) as keys, (extract(epoch from shown_at) * 1000)::bigint as shown_at
      from publications where community = ${this.community} and scope = ${scope}`;
    return { keys, shownAt };
  }

  /** The scopes whose relay-signed state is outdated and may be signed again now. */
  duePublications(): Promise<Publication[]> {
    return this.sql<Publication[]>`
      select scope, wanted, done from publications
      where community = ${this.community} and wanted > done and not_before <= now() order by wanted limit 1000`;
  }
}
