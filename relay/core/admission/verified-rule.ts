import type { Logger } from 'pino';
import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { TtlStore } from '../../../subsystems/state/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Settings } from '../../runtime/settings.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { Arrival, Source } from './rule.ts';

/** An event whose signature holds, and which the other rules have allowed so far. */
export interface Verified {
  readonly arrival: Arrival;
  readonly accepted: AcceptedEvent;
  readonly isCommand?: boolean;
}

/**
 * A reason to refuse an event that, unlike a `Rule`, may wait and keep count. It is asked about an event once, and about
 * one sender's events in their order. A refusal is final, and one with the prefix `error` ends an import or a sync.
 */
export interface VerifiedRule {
  readonly sources: readonly Source[];
  /** Each refusal is at its event's index. */
  check(batch: readonly Verified[]): Promise<(Refusal | undefined)[]>;
}

/** A pod, or a command that imports or syncs. */
export interface RuleProcess {
  readonly settings: Settings;
  readonly log: Logger;
  /** Only on a pod. */
  readonly ttlStore?: TtlStore;
}

export interface VerifiedRuleSlots {
  readonly name: string;
  /** Its rule for one community, or none if the settings turn it off. On a pod, `holder` pays for what the rule keeps. */
  verifiedRule?(access: CommunityAccess, process: RuleProcess, holder?: Holder): VerifiedRule | undefined;
}

/** The event is dropped, and its sender gets an `OK true` with the cause as its message. */
export class SilentRefusal extends Refusal {}

/** Asks each rule in turn about the events that none before it has refused. */
export async function checkVerified(
  rules: readonly VerifiedRule[],
  batch: readonly Verified[],
): Promise<Map<Verified, Refusal>> {
  const refused = new Map<Verified, Refusal>();
  for (const rule of rules) {
    const open = batch.filter((each) => !refused.has(each) && rule.sources.includes(each.arrival.source));
    if (open.length === 0) continue;
    for (const [i, refusal] of (await rule.check(open)).entries()) if (refusal) refused.set(open[i], refusal);
  }
  return refused;
}

export function verifiedRulesFor(
  features: readonly VerifiedRuleSlots[],
  access: CommunityAccess,
  process: RuleProcess,
  holder?: Holder,
): VerifiedRule[] {
  return features.flatMap((feature) => feature.verifiedRule?.(access, process, holder) ?? []);
}
