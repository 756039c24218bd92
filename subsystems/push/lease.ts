import { ECDH } from 'node:crypto';
import { z } from 'zod';
import { unlessThrown } from '../../schema/errors.ts';
import { type NostrEvent, nowSeconds, tagValue } from '../../schema/event.ts';
import { type Filter, type Matchable, matches, readFilters, tagCondition } from '../../schema/filter.ts';
import { readJson } from '../../schema/json.ts';
import { expiryOf, isEphemeral } from '../../schema/kinds.ts';
import { DEFAULT_LIMITS } from '../../schema/limits.ts';
import { invalid, Refusal } from '../../schema/reasons.ts';
import { dotted, validate } from '../../schema/validate.ts';
import type { PushKeys } from './keys.ts';

/** Under the names that NIP-11 gives them. */
export const PUSH_LIMITS = {
  max_leases: 16,
  max_lease_seconds: 30 * 86_400,
  max_subscriptions: 16,
  max_ignore: 8,
  max_filter_values: 256,
} as const;

/** From the least pressing to the most. */
export const CLASSES = ['silent', 'default', 'time_sensitive', 'urgent'] as const;
export const TRANSPORTS = ['webpush', 'unifiedpush'] as const;

function isPoint(key: string): boolean {
  const point = unlessThrown(() => ECDH.convertKey(key, 'prime256v1', 'base64url'));
  return point?.length === Buffer.from(key, 'base64url').length;
}

const common = z.object({ v: z.literal(1), origin: z.string(), generation: z.int().min(0), active: z.boolean() });
const deviceSchema = z.object({
  transport: z.enum(TRANSPORTS),
  endpoint: z.url({ protocol: /^https?$/ }).max(2048),
  keys: z.object({
    p256dh: z.string().refine((key) => key !== '' && isPoint(key), 'must be an uncompressed P-256 point in base64url'),
    auth: z.string().regex(/^[\w-]{22}(==)?$/, 'must be 16 bytes in base64url'),
  }),
  subscriptions: z
    .array(
      z.strictObject({
        filter: z.unknown(),
        class: z.enum(CLASSES),
        ignore: z.array(z.unknown()).max(PUSH_LIMITS.max_ignore).default([]),
        suppress: z.strictObject({ p_tags_max: z.int().min(1) }).optional(),
      }),
    )
    .min(1)
    .max(PUSH_LIMITS.max_subscriptions),
});

/** Where to send wake-ups, and for what. It is secret. */
export type Device = z.infer<typeof deviceSchema>;
export type Class = (typeof CLASSES)[number];

export interface PushLease {
  readonly name: string;
  readonly origin: string;
  readonly generation: number;
  readonly expires: number;
  /** None if it revokes. */
  readonly device: Device | undefined;
  readonly filters: readonly Filter[];
}

const FILTER_LIMITS = { ...DEFAULT_LIMITS, maxFilterValues: PUSH_LIMITS.max_filter_values };

const inLease = (path: readonly PropertyKey[]): string => dotted(['lease', ...path]);

/** A subscription's own filter, and then those that it ignores. */
function filtersOf({ filter, ignore }: Device['subscriptions'][number]): Filter[] | Refusal {
  return readFilters([filter, ...ignore], FILTER_LIMITS);
}

function checkNarrow(filter: Filter, holder: string): Refusal | undefined {
  const recipients = tagCondition(filter, 'p');
  if (!filter.kinds?.size) return invalid("a lease's filter needs kinds");
  if ([...filter.kinds].some(isEphemeral)) return invalid('ephemeral kinds set off no push');
  if (recipients && !(recipients.size === 1 && recipients.has(holder))) return invalid('#p must be your own key');
  const anchor = recipients ?? tagCondition(filter, 'h') ?? filter.authors;
  return anchor?.size ? undefined : invalid("a lease's filter needs #p, #h or authors");
}

async function decrypt({ content, pubkey }: NostrEvent, keys: PushKeys): Promise<unknown> {
  const nip44 = await import('nostr-tools/nip44');
  const text = unlessThrown(() => nip44.decrypt(content, nip44.getConversationKey(keys.secret, pubkey)));
  if (text === undefined) return invalid("the content must be NIP-44, to the key in NIP-11's push.pubkey");
  return readJson(Buffer.from(text));
}

/** Reads a kind 30350, or says what is wrong with it. */
export async function readLease(event: NostrEvent, keys: PushKeys): Promise<PushLease | Refusal> {
  const [name, expires] = [tagValue(event, 'd'), expiryOf(event)];
  if (!name) return invalid('a lease needs a d tag');
  if (!expires || expires > nowSeconds() + PUSH_LIMITS.max_lease_seconds) {
    return invalid(`a lease needs an expiration within ${PUSH_LIMITS.max_lease_seconds} seconds`);
  }
  if (tagValue(event, 'exec') !== keys.id) return invalid("the exec tag must be NIP-11's push.key_id");
  const content = await decrypt(event, keys);
  if (content instanceof Refusal) return content;
  const head = validate(common, content, inLease);
  if (head instanceof Refusal) return head;
  const { origin, generation, active } = head;
  const device = active ? validate(deviceSchema, content, inLease) : undefined;
  if (device instanceof Refusal) return device;
  const filters: Filter[] = [];
  for (const subscription of device?.subscriptions ?? []) {
    const read = filtersOf(subscription);
    if (read instanceof Refusal) return read;
    const refusal = checkNarrow(read[0], event.pubkey);
    if (refusal) return refusal;
    filters.push(read[0]);
  }
  return { name, origin, generation, expires, device: device, filters };
}

/** The most pressing class among the subscriptions that want any of these events. */
export function classOf(device: Device, events: readonly Matchable[]): Class | undefined {
  const wanting = device.subscriptions.filter((subscription) => {
    const [filter, ...ignored] = filtersOf(subscription) as Filter[];
    const most = subscription.suppress?.p_tags_max ?? Number.POSITIVE_INFINITY;
    return events.some(
      (event) =>
        matches(filter, event) &&
        !ignored.some((each) => matches(each, event)) &&
        event.tags.filter(([name]) => name === 'p').length <= most,
    );
  });
  return CLASSES.findLast((name) => wanting.some((subscription) => subscription.class === name));
}
