import type { CommunitySettings } from '../../../schema/community.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { isEphemeral, Kind } from '../../../schema/kinds.ts';
import { MB } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Usage, usageOf } from '../../../subsystems/hosting/index.ts';
import { can } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { type Candidate, type Rule, Stage, WRITERS } from '../../core/admission/rule.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

/*
 * The ceiling on stored bytes. Pods count what was committed afterwards, and record `full` in the community's settings
 * when the count crosses the ceiling, either way. That is a new epoch, so a decision only has to read the flag.
 * Between two counts, a pod's `StorageAllowance` bounds what it writes.
 */

export const FULL = new Refusal('restricted', 'this community has used up its storage; delete something first');

export const MEASURE_MS = 500;
const IN_USE_MS = 3000;
const WAYS_OUT = new Set<number>([Kind.leaveGroup, Kind.deleteEvent, Kind.deleteGroup]);

export const ceilingOf = ({ ceilings }: CommunitySettings): number =>
  (ceilings?.storedMb ?? Number.POSITIVE_INFINITY) * MB;

function checkFull({ event, view }: Candidate): Refusal | undefined {
  return view.community.settings.full && !isEphemeral(event.kind) ? FULL : undefined;
}

export const RULES: readonly Rule[] = [
  { sources: WRITERS, only: 'posts', check: checkFull },
  // A full community can still be moderated, emptied and left. A command is refused early, since recording it takes room.
  {
    sources: WRITERS,
    only: 'commands',
    stage: Stage.sender,
    check(candidate) {
      const { event, view, actor } = candidate;
      const refusal = checkFull(candidate);
      return refusal && !WAYS_OUT.has(event.kind) && can(view, actor, 'moderate').refusal ? refusal : undefined;
    },
  },
];

/** For refusing a large write before its bytes are taken in. */
export async function hasRoomFor(access: CommunityAccess, bytes: number): Promise<boolean> {
  const ceiling = ceilingOf(access.view.community.settings);
  return ceiling === Number.POSITIVE_INFINITY || (await usageOf(access)).storedBytes + bytes <= ceiling;
}

/** Records whether this much fills the community. */
export async function recordFullness(access: CommunityAccess, { storedBytes }: Usage): Promise<void> {
  const changed = (): CommunitySettings | undefined => {
    const { settings } = access.view.community;
    const full = storedBytes >= ceilingOf(settings) || undefined;
    return full === settings.full ? undefined : { ...settings, full };
  };
  if (!changed()) return;
  await access.change(OPERATOR, () => {
    const settings = changed();
    return { settings, idle: !settings, result: undefined };
  });
}

/** The watermark at which each was last counted to its end. */
const counted = new WeakMap<Tenant, number>();

function isDue(tenant: Tenant): boolean {
  const { settings, state } = tenant.view.community;
  if (!settings.ceilings?.storedMb || state !== 'active' || performance.now() - tenant.usedAt > IN_USE_MS) return false;
  // Deleting an upload leaves no record in the log, and only a community with connections has its watermark polled.
  return settings.full === true || tenant.connections.size === 0 || counted.get(tenant) !== tenant.confirmed;
}

async function watch(tenant: Tenant): Promise<boolean> {
  const { confirmed } = tenant;
  const usage = await usageOf(tenant);
  await recordFullness(tenant, usage);
  if (!usage.counting) counted.set(tenant, confirmed);
  return usage.counting;
}

/** Counts the communities with a ceiling that are being written to, and says whether any has more to count. */
export async function watchStorage(tenants: Iterable<Tenant>): Promise<boolean> {
  let more = false;
  for (const tenant of [...tenants].filter(isDue)) {
    if ((await tenant.guard(watch(tenant))) === true) more = true;
  }
  return more;
}
