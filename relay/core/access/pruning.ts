// Which rows a pod can forget. Whatever is recorded later, a view without them allows and refuses what a full one does.
import { COMMUNITY, type Grant, rankOfRole } from '../../../schema/grants.ts';
import { type GrantIndex, trackOf } from './grant-index.ts';
import { ENDINGS, startedRows, validRows } from './rows.ts';

export interface Pruning {
  readonly index: GrantIndex;
  readonly time: number;
  /** The community's own key. */
  readonly self: string;
  isDeleted(scope: number): boolean;
}

/** An agent's history says what it wrote as one and why it has fallen, and an app's what a new install keeps. */
const isProgram = ({ scope, role }: Grant): boolean => scope === COMMUNITY && (role === 'agent' || role === 'app');

const isOver = ({ until }: Grant, time: number): boolean => until !== null && until <= time;

/** Of valid rows, those that decide, that may come back or start, or that say why a key's channel rows sleep. */
function decidingRows(valid: Grant[], time: number): Grant[] {
  if (valid.some(isProgram)) return valid;
  const kept = new Set<Grant>();
  let ceiling = Number.POSITIVE_INFINITY;
  for (const row of startedRows(valid, time)) {
    const rank = rankOfRole(row.scope, row.role);
    if (rank >= ceiling) continue;
    const letIn = row.admits || (row.scope === COMMUNITY && rank > 0);
    if (!isOver(row, time) || letIn) kept.add(row);
    ceiling = rank;
  }
  return valid.filter((row) => row.since > time || kept.has(row));
}

/** Forgets what decides nothing in these tracks of a key, and the key itself once all is over. Returns those rows. */
function pruneKey({ index, time, self, isDeleted }: Pruning, key: string, touched: Iterable<number>): Grant[] {
  const tracks = index.tracksOf(key);
  if (!tracks) return [];
  const removal = tracks.get(COMMUNITY)?.findLast(({ role }) => role === 'removed');
  const dropped: Grant[][] = [];
  for (const track of removal ? [...tracks.keys()] : touched) {
    if (track === COMMUNITY) continue;
    const valid = isDeleted(track) ? [] : validRows(tracks.get(track) ?? [], track > 0 ? removal : undefined, self);
    dropped.push(index.keep(key, track, decidingRows(valid, time)));
  }
  // An owner's removal is what keeps their agents fallen.
  const felling = removal && index.dependentsOf(key).size > 0 ? [removal] : [];
  const own = decidingRows(validRows(tracks.get(COMMUNITY) ?? [], undefined, self), time);
  dropped.push(index.keep(key, COMMUNITY, [...felling, ...own]));
  for (const rows of index.tracksOf(key)?.values() ?? [])
    if (rows.some((row) => !isOver(row, time) || isProgram(row))) return dropped.flat();
  return dropped.concat([...tracks.keys()].map((track) => index.keep(key, track, []))).flat();
}

/** Forgets what has ceased to decide anything now that these rows have come, started or ended. Returns those rows. */
export function prune(pruning: Pruning, touched: readonly Grant[]): Grant[] {
  const tracks = new Map<string, Set<number>>();
  for (const row of touched) {
    const [{ subject, scope, role, until }, track] = [row, trackOf(row)];
    // Most rows give a role for good and are alone in their track, so they neither go nor take another's place.
    const stays = until === null && !ENDINGS.has(role) && !pruning.isDeleted(scope);
    if (stays && pruning.index.rows(subject, track)?.length === 1) continue;
    tracks.set(subject, (tracks.get(subject) ?? new Set()).add(track));
  }
  return [...tracks].flatMap(([key, own]) => pruneKey(pruning, key, own));
}
