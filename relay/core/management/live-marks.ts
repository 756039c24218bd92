import { invalid, type Refusal } from '../../../schema/reasons.ts';
import type { MarkType } from '../../../schema/workspace.ts';
import type { Listed } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { Page } from './page.ts';
import type { MethodCall } from './params.ts';

/** How many marks are read at once. A page ends with the reading that brings it to this many items. */
const MOST_LISTED = 2000;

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
