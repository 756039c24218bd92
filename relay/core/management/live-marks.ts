import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Change, MarkType } from '../../../schema/workspace.ts';
import type { Listed } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import { type MethodCall, Page } from './method.ts';

/** How many marks are read at once. A page ends with the reading that brings it to this many items. */
const MOST_LISTED = 2000;
const MOST_MARKS = 100_000;

/** Turns marks into items. Those that it leaves out no longer mean anything, and take up no room. */
type Show<Type extends MarkType, Shown> = (marks: Listed<Type>[]) => Shown[] | Promise<Shown[]>;

async function readLive<Type extends MarkType, Shown>(
  { store }: CommunityAccess,
  type: Type,
  prefix: string,
  show: Show<Type, Shown>,
  { after, enough }: { after: number; enough: number },
): Promise<Page<Shown>> {
  const shown: Shown[] = [];
  while (shown.length < enough) {
    const marks = await store.workspace.marks(type, prefix, MOST_LISTED + 1, after);
    shown.push(...(await show(marks.slice(0, MOST_LISTED))));
    if (marks.length <= MOST_LISTED) return new Page(shown, undefined);
    after = marks[MOST_LISTED - 1].seq;
  }
  return new Page(shown, String(after));
}

/** A page of the marks whose keys begin with `prefix`, oldest first. */
export async function listLive<Type extends MarkType, Shown>(
  { access, after = '0' }: MethodCall,
  type: Type,
  prefix: string,
  show: Show<Type, Shown>,
): Promise<Page<Shown> | Refusal> {
  if (!/^\d{1,15}$/.test(after)) return invalid("after must be an answer's next");
  return readLive(access, type, prefix, show, { after: Number(after), enough: MOST_LISTED });
}

/** All of them, for an act that must miss none. */
export async function allLive<Type extends MarkType, Shown>(
  access: CommunityAccess,
  type: Type,
  prefix: string,
  show: Show<Type, Shown>,
): Promise<Shown[]> {
  return (await readLive(access, type, prefix, show, { after: 0, enough: Number.POSITIVE_INFINITY })).items;
}

/** Adds a name to a list that each pod keeps in memory, or with a reason of null, takes it off. */
export function listEntry(
  view: AccessView,
  type: keyof AccessView['marks'],
  name: string,
  why: string | undefined | null,
): Change | Refusal {
  if (why !== null && view.marks[type].size >= MOST_MARKS)
    return new Refusal('blocked', `that list holds ${MOST_MARKS} entries at most`);
  return { marks: [{ type, key: name, detail: why === null ? null : { reason: why ?? '' } }] };
}
