import type { Channel } from '../../../schema/channel.ts';
import type { CommunitySettings } from '../../../schema/community.ts';
import { highestSortKey } from '../../../schema/index-entry.ts';
import { plainArray, type Queries, type Sql } from '../../../schema/sql.ts';
import { type Change, VIEW_MARKS } from '../../../schema/workspace.ts';
import type { Publication } from '../read/workspace.ts';
import { aboutChannel, aboutSettings } from './act-details.ts';
import type { Statement } from './commit.ts';
import type { Target } from './event-rows.ts';
import { noteChange } from './removals.ts';

/** Who did it, and the id of their command, which can be applied only once. */
export interface Act extends Change {
  readonly actor: string;
  readonly command?: string;
  /** What it was planned on, so that the log can say what changed. */
  readonly before?: {
    readonly community: { readonly settings: CommunitySettings };
    channelAt(number: number): Channel | undefined;
  };
}

/** `jsonb` holds neither U+0000 nor half a surrogate pair. In a reason or a name they carry nothing. */
function plainText(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/[\0\p{Cs}]/gu, '\ufffd') : value;
}

const isoDate = (time: number | null | undefined): string | undefined =>
  time ? new Date(time).toISOString() : undefined;

/** They come before the act's own events, so that it can store again for other readers what it erases. */
export function erasingStatements(sql: Sql, { community, indexKeys, epoch }: Target, { erase = [] }: Act): Statement[] {
  if (erase.length === 0) return [];
  const ids = plainArray(erase.map((id) => indexKeys.id(id)));
  return [
    sql`select claim(${community}, ${epoch}) as previous`,
    sql`select erase_events(${community}, ${ids}, 'moderated') as erased`,
  ];
}

/** Has a deleted channel's events under these index keys removed in pieces. */
function eraseUnder(sql: Sql, community: number, scope: number, keys: readonly string[]): Statement {
  return sql`
    insert into erasures (community, term, until, scope, action)
    select ${community}, unnest(${plainArray(keys)}::uuid[]), ${highestSortKey(Number.POSITIVE_INFINITY)}, ${scope},
      'channel_deleted'
    on conflict do nothing`;
}

export function changeStatements(sql: Sql, { community, indexKeys, epoch }: Target, act: Act): Statement[] {
  const { actor, command, justification = '', settings, before, quiet = false } = act;
  const what = {
    settings,
    about: settings && before && aboutSettings(before.community.settings, settings),
    mode: act.mode,
    refused: act.refused,
    channels: act.channels?.map((channel) => ({
      number: channel.number,
      justification,
      state: JSON.stringify(channel),
      about: before && aboutChannel(before.channelAt(channel.number), channel),
    })),
    grants: act.grants?.map(({ access, withinOwner, interest, ...grant }) => ({
      ...grant,
      since: isoDate(grant.since),
      until: isoDate(grant.until),
      interest:
        access || withinOwner
          ? { ...interest, access: access ?? undefined, withinOwner: withinOwner || undefined }
          : interest,
    })),
    marks: act.marks?.map(({ type, key, detail, about }) => ({
      type,
      key,
      about,
      detail: detail && JSON.stringify(detail),
      watched: VIEW_MARKS.some((watched) => watched === type),
    })),
  };
  const put: Statement = sql`
    select * from put_change(${community}, ${epoch}, ${actor}, decode(${command ?? null}, 'hex'),
      ${JSON.stringify(what, plainText)}::text::jsonb, ${quiet})`;
  const deleted = act.channels?.filter((channel) => channel.deleted) ?? [];
  // Their signed state goes once their members have been told.
  const contents = deleted.map(({ number, id }) => eraseUnder(sql, community, number, [indexKeys.tag('h', id)]));
  return [
    put,
    ...contents,
    ...noteChange(
      sql,
      community,
      act.erase ?? [],
      deleted.map(({ number }) => number),
    ),
    ...(act.along?.(sql) ?? []),
  ];
}

/** Logs an act, as one of a change's own statements. */
export function recordAct(sql: Queries, community: number, action: string, detail: object): Statement {
  return sql`select record_act(${community}, ${action}, ${JSON.stringify(detail)}::text::jsonb) as head`;
}

export interface Publishing extends Publication {
  /** The time at which its state read the grants. */
  readonly time: number;
  /** How long until it may be signed again. */
  readonly pauseMs: number;
  /** The id of its channel, if that was deleted and its events are to go. */
  readonly eraseChannel: string | undefined;
}

export function publishingStatements(
  sql: Sql,
  { community, indexKeys, epoch }: Target,
  publishing: Publishing,
): Statement[] {
  const { scope, done, time, pauseMs, eraseChannel } = publishing;
  const take: Statement = sql`
    select * from take_publication(${community}, ${scope}, ${done}, ${epoch}, ${pauseMs} * interval '1 millisecond')`;
  const announced: Statement = sql`
    update publications set shown_at = ${new Date(time)},
      moved = (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(moved) where value::bigint > ${epoch})
    where community = ${community} and scope = ${scope}`;
  if (eraseChannel === undefined) return [take, announced];
  return [
    take,
    announced,
    eraseUnder(sql, community, scope, [indexKeys.tag('h', eraseChannel), indexKeys.tag('d', eraseChannel)]),
  ];
}
