import { hasTag, type NostrEvent } from '../../../schema/event.ts';
import { isGroupCommand, Kind } from '../../../schema/kinds.ts';

const OTHERS = new Set<number>([
  Kind.pushLease,
  ...[Kind.addMember, Kind.removeMember, Kind.setRole, Kind.ban, Kind.unban, Kind.timeout, Kind.endTimeout],
  ...[Kind.joinCommunity, Kind.leaveCommunity, Kind.report, Kind.resolveReport, Kind.setIcon],
  ...[Kind.openDirect, Kind.widenDirect, Kind.hideDirect],
  ...[Kind.workflow, Kind.runWorkflow, Kind.grantApproval, Kind.denyApproval],
]);

export function isCommandKind(kind: unknown): boolean {
  return typeof kind === 'number' && (isGroupCommand(kind) || OTHERS.has(kind));
}

/** Whether an event asks for a change, and so runs by itself instead of in a batch. */
export function isCommand(event: NostrEvent): boolean {
  // NIP-75's zap goal has the same number as an unban.
  return isCommandKind(event.kind) && !(event.kind === Kind.unban && hasTag(event, 'amount'));
}

/** Whether it is a command that takes effect without being kept. Its tags may say who was banned, or who talks to whom. */
export function isUnstored(event: NostrEvent): boolean {
  return isCommand(event) && !isGroupCommand(event.kind) && event.kind !== Kind.report && event.kind !== Kind.workflow;
}
