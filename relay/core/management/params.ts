import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { readPubkey } from '../../../schema/keys.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import { rangeName } from '../../runtime/address-ranges.ts';
import type { CommunityAccess } from '../access/community-access.ts';

export const key = z.string().transform(readPubkey).pipe(z.string('a public key, in hex or as an npub, is needed'));
export const eventId = z.string().regex(/^[0-9a-f]{64}$/, 'an event id is needed');
export const kind = z.int().min(0).max(65_535);
/** A limit or a quota. */
export const amount = z.int().max(2 ** 30);
export const text = z.string().max(1000);
const ADDRESS = 'an IP address or a CIDR range, such as 192.0.2.0/24, is needed';
export const address = z.string(ADDRESS).transform(rangeName).pipe(z.string(ADDRESS));

/** An object of options. Each may be left out, and so may the whole. */
export function optional<Shape extends z.ZodRawShape>(shape: Shape) {
  const options = z.strictObject(shape).partial();
  return options.default({} as z.core.util.NoUndefined<z.output<typeof options>>);
}

const DATE = 'a date such as 2027-03-01 (midnight UTC) or 2027-03-01T17:00+01:00, or Unix seconds, is needed';

/** In milliseconds. A time of day needs its zone, since the relay's may not be the caller's. */
export const time = z.union(
  [
    z
      .number()
      .min(0)
      .max(1e11)
      .transform((seconds) => Math.round(seconds * 1000)),
    z
      .union([z.iso.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })])
      .transform(Date.parse),
  ],
  DATE,
);

export const NO_CHANNEL = invalid('there is no such channel');

/** No id means the community at large. */
export function channelNamed(
  { view }: Pick<CommunityAccess, 'view'>,
  id: string | undefined,
): Channel | undefined | Refusal {
  return id === undefined ? undefined : (view.channel(id) ?? NO_CHANNEL);
}
