import { nowSeconds } from '../../../schema/event.ts';
import type { Seat } from '../../../schema/huddle.ts';
import { Kind } from '../../../schema/kinds.ts';
import { abandonedSeats, Seats } from '../../../subsystems/huddle/index.ts';
import type { Shard } from '../../../subsystems/store/index.ts';
import type { Plan } from '../../core/access/community-access.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';

type SeatHolder = Pick<Seat, 'id' | 'pubkey'>;

/** The events go in the huddle's parent channel, if it has one. A channel that was made for a huddle ends with it. */
async function planAnnouncement(
  access: SigningAccess,
  scope: number,
  { id, pubkey }: SeatHolder,
  kinds: readonly number[],
): Promise<Plan<void>> {
  const { view } = access;
  const channel = view.channelAt(scope);
  const parent = view.channelAt(channel?.huddleOf ?? scope);
  if (!channel || !parent || channel.deleted || parent.deleted) return { quiet: true, result: undefined };
  // The seat tells two joins within a second apart.
  const tags = [
    ['h', parent.id],
    ['p', pubkey],
    ['seat', String(id)],
  ];
  const content = JSON.stringify({ ephemeral_channel_id: channel.id });
  const created_at = nowSeconds();
  const events = await Promise.all(
    kinds.map((kind) => access.signToStore({ kind, tags, content, created_at }, parent)),
  );
  const ends = kinds.includes(Kind.huddleEnded) && channel.huddleOf !== undefined && !channel.archived;
  const channels = ends ? [{ ...channel, archived: true }] : [];
  return { events, channels, justification: 'the huddle ended', quiet: !ends, result: undefined };
}

export function announceJoin(access: SigningAccess, scope: number, seat: SeatHolder): Promise<unknown> {
  const seats = new Seats(access.router.writes, access.id);
  return access.act(access.view.community.self, async () => {
    if (!(await seats.isUnannounced(seat.id))) return { idle: true, result: undefined };
    return { ...(await planAnnouncement(access, scope, seat, [Kind.huddleJoined])), along: seats.announce(seat.id) };
  });
}

/**
 * One transaction frees a seat and says that its holder has left, and if it was the last, that the huddle has ended.
 * It also tells of the arrival, if a crash came before that was stored.
 */
export function freeSeat(access: SigningAccess, scope: number, seat: SeatHolder): Promise<unknown> {
  const seats = new Seats(access.router.writes, access.id);
  return access.act(access.view.community.self, async () => {
    const roster = await seats.roster(scope, []);
    if (!roster.some(({ id }) => id === seat.id)) return { idle: true, result: undefined };
    const last = roster.length === 1;
    const arrival = (await seats.isUnannounced(seat.id)) ? [Kind.huddleJoined] : [];
    const plan = await planAnnouncement(access, scope, seat, [
      ...arrival,
      Kind.huddleLeft,
      ...(last ? [Kind.huddleEnded] : []),
    ]);
    return { ...plan, along: seats.free(scope, seat.id, last) };
  });
}

/** Frees the seats of pods that died. Any pod does it. */
export async function freeAbandonedSeats(shard: Shard, tenants: Tenants): Promise<void> {
  for (const seat of await abandonedSeats(shard.writes)) {
    const access = await tenants.load(seat.community);
    if (access) await freeSeat(access, seat.scope, seat);
  }
}
