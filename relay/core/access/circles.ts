import { Circle } from '../../../schema/audience.ts';
import { isGroupCommand, Kind } from '../../../schema/kinds.ts';

const CIRCLES = new Map<number, Circle>([
  [Kind.groupMetadata, Circle.listing],
  [Kind.groupAdmins, Circle.listing],
  [Kind.groupRoles, Circle.listing],
  [Kind.groupMembers, Circle.roster],
  [Kind.groupPins, Circle.roster],
  [Kind.deleteEvent, Circle.contents],
  // Both may hold an invite code.
  [Kind.createInvite, Circle.staff],
  [Kind.joinGroup, Circle.staff],
  [Kind.report, Circle.staff],
]);

/** Which of a channel's circles its events of this kind are for. */
export function circleOfKind(kind: number): Circle {
  return CIRCLES.get(kind) ?? (isGroupCommand(kind) ? Circle.roster : Circle.contents);
}
