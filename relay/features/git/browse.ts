import { invalid } from '../../../schema/reasons.ts';
import {
  type BareRepository,
  type CommitChanges,
  type FoundPath,
  type GitCommit,
  isBranchOrTag,
  readChanges,
  readCommits,
  readPath,
} from '../../../subsystems/git/index.ts';
import { uncachedJson } from '../../core/http/body.ts';
import { type Repository, shownManifest } from './repository.ts';
import type { GitRequest } from './request.ts';

/** `found` is null until the repository has a branch. */
export interface Browsed<Part> {
  readonly at: string;
  readonly refs: string[];
  readonly found: Part | null;
}

export type Files = Browsed<FoundPath>;
export type Changes = Browsed<CommitChanges>;
export type History = Browsed<{ commits: GitCommit[]; more: boolean }>;

type Reader = (bare: BareRepository, id: string, query: URLSearchParams) => Promise<unknown>;

/** Answers with a part of the repository at `?at=`: a ref's full name, a commit's id, or without it, HEAD. */
function browsing(read: Reader): (caller: GitRequest, repository: Repository) => Promise<Response> {
  return async (caller, repository) => {
    const { tenant, request } = caller;
    const query = new URL(request.url).searchParams;
    const manifest = await shownManifest(tenant, repository);
    const at = query.get('at') || manifest.head;
    const refs = Object.keys(manifest.refs).filter(isBranchOrTag);
    const answer = (found: unknown): Response => uncachedJson({ at, refs: refs.sort(), found });
    const id = Object.hasOwn(manifest.refs, at) ? manifest.refs[at] : /^[0-9a-f]{40}$/.exec(at)?.[0];
    if (!id && query.get('at')) throw invalid('the repository has no such branch or tag');
    if (!id) return answer(null);
    return caller.withSession(async (session) => answer(await read(await session.open(manifest), id, query)));
  };
}

export const files = browsing((bare, id, query) => readPath(bare, id, query.get('path') ?? ''));

export const changes = browsing(readChanges);

export const commits = browsing((bare, id, query) => {
  const skip = query.get('skip') ?? '0';
  if (!/^\d{1,9}$/.test(skip)) throw invalid('skip must be a whole number');
  return readCommits(bare, id, Number(skip));
});
