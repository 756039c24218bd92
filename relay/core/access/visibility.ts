import { Visibility } from '../../../schema/audience.ts';
import { isGroupCommand, Kind } from '../../../schema/kinds.ts';

const CIRCLES = new Map<number, Visibility>([
  [Kind.groupMetadata, Visibility.listing],
  [Kind.groupAdmins, Visibility.listing],
  [Kind.groupRoles, Visibility.listing],
  [Kind.groupMembers, Visibility.roster],
  [Kind.groupPins, Visibility.roster],
  [Kind.deleteEvent, Visibility.contents],
  // Both may hold an invite code.
  [Kind.createInvite, Visibility.staff],
  [Kind.joinGroup, Visibility.staff],
  [Kind.report, Visibility.staff],
]);

/** Which of a channel's circles its events of this kind are for. */
export function visibilityOfKind(kind: number): Visibility {
  return CIRCLES.get(kind) ?? (isGroupCommand(kind) ? Visibility.roster : Visibility.contents);
}
