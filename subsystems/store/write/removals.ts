// What a commit does about copies: it keeps out those that come late, and notes the requests whose copies are to go.
import { hash } from 'node:crypto';
import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { originalsOf } from '../../../schema/copies.ts';
import { lowestSortKey } from '../../../schema/index-entry.ts';
import { Kind } from '../../../schema/kinds.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { Statement } from './commit.ts';
import type { Target } from './event-rows.ts';

/** A row of `pending_removals`, whose migration says what each type means. */
export interface PendingRemoval {
  readonly key: string;
  readonly type: 'event' | 'id' | 'address' | 'author' | 'channel' | 'acts';
  readonly target: string;
  readonly author: string | null;
  readonly seq: number;
  readonly until: number;
  readonly action: string;
  readonly requester: string | null;
}

type Request = Pick<PendingRemoval, 'type' | 'target' | 'action'> &
  Partial<Pick<PendingRemoval, 'author' | 'until' | 'requester'>>;

/** The requester of whatever a moderator removes by id. */
export const MODERATORS = '0'.repeat(32);

/** It goes before the events' own statement, which then finds them deleted. */
export function barCopies(
  sql: Sql,
  { community, indexKeys, epoch }: Target,
  events: readonly AcceptedEvent[],
): Statement[] {
  const pairs = events.flatMap(({ event }) => originalsOf(event).map((original) => ({ event, ...original })));
  if (pairs.length === 0) return [];
  const column = (pick: (pair: (typeof pairs)[number]) => string | number | undefined): string =>
    plainArray(pairs.map((pair) => pick(pair) ?? 'NULL'));
  return [
    sql`
      select * from bar_copies(${community}, ${epoch}, ${column(({ event }) => indexKeys.author(event.pubkey))},
        ${column(({ event }) => indexKeys.id(event.id))}, ${column(({ id }) => id)}, ${column(({ id }) => id && indexKeys.id(id))},
        ${column(({ author }) => author && indexKeys.author(author))},
        ${column(({ address }) => address && indexKeys.address(address))}, ${column(({ since = 0 }) => lowestSortKey(since))},
        ${column(({ event }) => String(event.kind === Kind.edit))})`,
  ];
}

/** An id whose event has just been removed has a row already. A target is JSON inside, since an address is any text. */
function note(sql: Sql, community: number, requests: readonly Request[]): Statement[] {
  if (requests.length === 0) return [];
  const rows = requests.map(({ target, until = 0, ...request }) => ({
    ...request,
    key: hash('sha256', JSON.stringify([request.type, target, request.author, until]), 'base64'),
    target: JSON.stringify(target).slice(1, -1),
    until: Math.min(until, 2 ** 33),
  }));
  return [
    sql`
      insert into pending_removals (community, key, type, target, author, until, action, requester)
      select ${community}, n.* from json_to_recordset(${JSON.stringify(rows)}::text::json)
        n(key text, type text, target text, author text, until bigint, action text, requester uuid)
      where n.type <> 'id' or (select true from pending_removals where community = ${community} and key = n.target) is null
      on conflict do nothing`,
  ];
}

/** It goes after the tombstones. */
export function noteDeletions(
  sql: Sql,
  { community, indexKeys }: Target,
  events: readonly AcceptedEvent[],
): Statement[] {
  const requests = events.flatMap(({ event: { pubkey: author, created_at: until }, deletion }): Request[] => {
    if (!deletion) return [];
    const requester = indexKeys.author(author);
    const deleted = { author, requester, action: 'deleted' };
    const vanished = { target: author, until, requester, action: 'vanished' };
    return [
      ...deletion.ids.map((target) => ({ ...deleted, type: 'id', target }) as const),
      ...deletion.addresses.map((target) => ({ ...deleted, type: 'address', target, until }) as const),
      ...(deletion.everything ? (['author', 'acts'] as const).map((type) => ({ ...vanished, type })) : []),
    ];
  });
  return note(sql, community, requests);
}

/** For the ids that a moderator removes, and the numbers of the channels that are deleted. */
export function noteChange(
  sql: Sql,
  community: number,
  ids: readonly string[],
  scopes: readonly number[],
): Statement[] {
  return note(sql, community, [
    ...ids.map((target) => ({ type: 'id', target, action: 'moderated', requester: MODERATORS }) as const),
    ...scopes.flatMap((scope) =>
      (['channel', 'acts'] as const).map((type) => ({ type, target: String(scope), action: 'channel_deleted' })),
    ),
  ]);
}
