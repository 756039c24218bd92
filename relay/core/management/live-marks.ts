import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Change, MarkType } from '../../../schema/workspace.ts';
import type { Listed } from '../../../subsystems/store/index.ts';
import type { AccessView } from '../access/view.ts';
import { type MethodCall, Page } from './method.ts';

/** How many marks are read at once. A page ends with the reading that brings it to this many items. */
const MOST_LISTED = 2000;
const MOST_MARKS = 100_000;

/** Turns marks into items. Those that it leaves out no longer mean anything, and take up no room. */
export type Show<Type extends MarkType, Shown> = (marks: Listed<Type>[]) => Shown[] | Promise<Shown[]>;

/** A page of the marks whose keys begin with `prefix`, oldest first. */
export async function listLive<Type extends MarkType, Shown>(
  { access, after = '0' }: Pick<MethodCall, 'access' | 'after'>,
  type: Type,
  prefix: string,
  show: Show<Type, Shown>,
  enough = MOST_LISTED,
): Promise<Page<Shown>> {
  if (!/^\d{1,15}$/.test(after)) throw invalid("after must be an answer's next");
  const shown: Shown[] = [];
  while (shown.length < enough) {
    const marks = await access.store.workspace.marks(type, prefix, MOST_LISTED + 1, Number(after));
    shown.push(...(await show(marks.slice(0, MOST_LISTED))));
    if (marks.length <= MOST_LISTED) return new Page(shown, undefined);
    after = String(marks[MOST_LISTED - 1].seq);
  }
  return new Page(shown, after);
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
