import { SocketAddress } from 'node:net';
import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { readPubkey } from '../../../schema/keys.ts';
import type { Outgoing } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { familyOf } from '../../runtime/addresses.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Settings } from '../../runtime/settings.ts';
import type { CommunityAccess, Planner } from '../access/community-access.ts';

/** Who calls a method, and on which community. The command line calls the same ones, as the operator. */
export interface MethodCall {
  readonly access: CommunityAccess;
  readonly actor: string;
  /** The `next` of the page before, for a method that answers with a `Page`. */
  readonly after?: string;
  /** The deployment's, for what a method seals. */
  readonly secret?: Buffer;
  /** A pod's, for a URL that a method checks. */
  readonly outgoing?: Outgoing;
  /** For the object store that an archive begins in. */
  readonly settings?: Settings;
  /** Whom a long answer is charged to, on a pod. */
  readonly holder?: Holder;
  /** Plans and commits an act as the caller. */
  act<Result>(planner: Planner<Result>): Promise<Result | Refusal>;
}

/** A NIP-86 method. It resolves to its result, or to a `Refusal`. */
export interface Method {
  (call: MethodCall, params: unknown[]): Promise<unknown>;
  readonly params: z.ZodType<unknown[]>;
}

/** A method whose parameters have been checked. */
export function method<Params extends z.ZodType<unknown[]>>(
  params: Params,
  run: (call: MethodCall, ...params: z.output<Params>) => unknown,
): Method {
  const checked = async (call: MethodCall, given: unknown[]): Promise<unknown> => {
    // Clients write null for a parameter that they leave out.
    const parsed = params.safeParse(given.map((value) => value ?? undefined));
    if (parsed.success) return run(call, ...parsed.data);
    const [{ path, message }] = parsed.error.issues;
    const name = path.length > 1 ? path.slice(1).join('.') : `parameter ${Number(path[0] ?? 0) + 1}`;
    return new Refusal('invalid', `${name}: ${message}`);
  };
  return Object.assign(checked, { params });
}

export const key = z.string().transform(readPubkey).pipe(z.string('a public key, in hex or as an npub, is needed'));
export const eventId = z.string().regex(/^[0-9a-f]{64}$/, 'an event id is needed');
export const kind = z.int().min(0).max(65_535);
export const text = z.string().max(1000);
export const address = z
  .union([z.ipv4(), z.ipv6()])
  .transform((ip) => new SocketAddress({ address: ip, family: familyOf(ip) }).address);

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

export const NO_CHANNEL = new Refusal('invalid', 'there is no such channel');

/** No id means the community at large. */
export function channelNamed(
  { view }: Pick<CommunityAccess, 'view'>,
  id: string | undefined,
): Channel | undefined | Refusal {
  return id === undefined ? undefined : (view.channel(id) ?? NO_CHANNEL);
}
