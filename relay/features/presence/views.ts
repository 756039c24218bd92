import { Audience, audienceIn, Visibility } from '../../../schema/audience.ts';
import { type Filter, tagCondition } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import type { Caller } from '../../core/http/caller.ts';
import type { QueryViews } from '../../core/http/slots.ts';
import { signedAnswer } from '../../core/http/views.ts';
import { presenceOf } from './presence.ts';

const PRESENCE_SNAPSHOT = 40_902;
/** Each status is signed. */
const MOST_STATUSES = 500;

/** Who of `authors` is present, or typing in the channel of `#h`: one relay-signed event each, with their key in `p`. */
async function statuses(caller: Caller, filter: Filter, kind: number): Promise<Uint8Array[] | Refusal> {
  const { tenant } = caller;
  const [id] = tagCondition(filter, 'h') ?? [];
  const channel = id === undefined ? undefined : tenant.view.channel(id);
  if (id !== undefined && !channel) return [];
  const audience = channel ? audienceIn(channel.number, Visibility.contents) : Audience.everyone;
  const found = await presenceOf(tenant).of(kind, audience, [...(filter.authors ?? [])]);
  const visible = found.filter(({ pubkey, at }) =>
    caller.reader.sees({ id: '', pubkey, kind, created_at: at, tags: [], content: '' }, audience),
  );
  const asked = visible.slice(0, filter.limit);
  if (asked.length > MOST_STATUSES)
    return invalid(`an answer may hold ${MOST_STATUSES} statuses; ask for fewer authors`);
  const bodies: Uint8Array[] = [];
  for (const { pubkey, status, at } of asked) {
    const tags = channel
      ? [
          ['p', pubkey],
          ['h', channel.id],
        ]
      : [['p', pubkey]];
    bodies.push(await signedAnswer(tenant, { kind, tags, content: status }, at));
  }
  return bodies;
}

function statusKindOf({ kinds, authors, search }: Filter): number | undefined {
  if (search || !authors || kinds?.size !== 1) return undefined;
  return kinds.has(PRESENCE_SNAPSHOT) ? Kind.presence : [Kind.presence, Kind.typing].find((kind) => kinds.has(kind));
}

export const PRESENCE_VIEWS: QueryViews = {
  read(caller, filter) {
    const kind = statusKindOf(filter);
    return kind === undefined ? undefined : { filter, view: () => statuses(caller, filter, kind) };
  },
};
