import { Refusal } from '../../schema/reasons.ts';
import type { BareRepository } from './bare-repository.ts';

export interface TreeEntry {
  readonly name: string;
  /** A `commit` is a submodule. */
  readonly type: 'tree' | 'blob' | 'commit';
  readonly size: number | null;
}

/** A file has no text if it is binary or too long. */
export type FoundPath =
  | { readonly type: 'tree'; readonly entries: TreeEntry[]; readonly more: boolean }
  | { readonly type: 'blob'; readonly size: number; readonly text: string | null };

export interface GitCommit {
  readonly id: string;
  readonly author: string;
  readonly time: number;
  readonly subject: string;
}

const MOST_SHOWN_BYTES = 1024 * 1024;
const COMMITS_AT_ONCE = 50;

/** What a user typed goes to git as input, and only the id that comes back is ever an argument. */
async function locate(workspace: BareRepository, name: string): Promise<{ id: string; type: string; size: number }> {
  const { bytes } = await workspace.read({ args: ['cat-file', '--batch-check', '-z'], input: [`${name}\0`] }, 100);
  const [, id, type, size] = /^([0-9a-f]{40}) (\w+) (\d+)\n$/.exec(bytes.toString()) ?? [];
  if (!id) throw new Refusal('invalid', 'the repository has no such commit or path');
  return { id, type, size: Number(size) };
}

/** The folder or the file at a path of a commit. */
export async function readPath(workspace: BareRepository, at: string, path: string): Promise<FoundPath> {
  const parts = path.split('/').filter(Boolean);
  if (path.includes('\0') || parts.some((part) => part === '.' || part === '..'))
    throw new Refusal('invalid', 'a path goes from the top of the repository, without . or ..');
  const { id, type, size } = await locate(workspace, `${at}^{commit}:${parts.join('/')}`);
  if (type !== 'tree') {
    const file = size <= MOST_SHOWN_BYTES && (await workspace.read({ args: ['cat-file', type, id] }, size));
    return { type: 'blob', size, text: file && !file.bytes.includes(0) ? file.bytes.toString() : null };
  }
  const { bytes, more } = await workspace.read({ args: ['ls-tree', '--long', '-z', id] }, MOST_SHOWN_BYTES);
  const lines = bytes.toString().split('\0').slice(0, -1);
  const entries = lines.map((line): TreeEntry => {
    const [, type, size, name] = /^\d+ (\w+) \w+ +(\S+)\t(.*)$/s.exec(line) as string[];
    return { name, type: type as TreeEntry['type'], size: type === 'blob' ? Number(size) : null };
  });
  return { type, entries, more };
}

/** A page of the history behind a commit, newest first. */
export async function readCommits(
  workspace: BareRepository,
  at: string,
  skip: number,
): Promise<{ commits: GitCommit[]; more: boolean }> {
  const { id } = await locate(workspace, `${at}^{commit}`);
  const format = '--format=%H%n%at%n%<(100,trunc)%an%n%<(200,trunc)%s';
  const args = ['log', '-z', format, `--skip=${skip}`, `--max-count=${COMMITS_AT_ONCE + 1}`, id];
  const { bytes, more } = await workspace.read({ args }, MOST_SHOWN_BYTES);
  const records = bytes.toString().split('\0').slice(0, -1);
  const commits = records.slice(0, COMMITS_AT_ONCE).map((record): GitCommit => {
    const [id, time, author, subject] = record.split('\n').map((field) => field.trim());
    return { id, author, time: Number(time), subject };
  });
  return { commits, more: more || records.length > commits.length };
}

export interface CommitChanges extends Omit<GitCommit, 'subject'> {
  readonly message: string;
  /** Against its first parent, in git's unified format. `more` says that it was cut. */
  readonly patch: string;
  readonly more: boolean;
}

export async function readChanges(workspace: BareRepository, at: string): Promise<CommitChanges> {
  const { id } = await locate(workspace, `${at}^{commit}`);
  const plain = ['--no-ext-diff', '--no-textconv', '--no-color', '--diff-merges=first-parent', '--find-renames'];
  const args = ['log', '--max-count=1', '--patch', ...plain, '--format=%at%n%an%n%B%x00', id];
  const { bytes, more } = await workspace.read({ args }, MOST_SHOWN_BYTES);
  const [head, ...patch] = bytes.toString().split('\0');
  const [time, author, ...message] = head.split('\n');
  return {
    id,
    author,
    time: Number(time),
    message: message.join('\n').trim(),
    patch: patch.join('').trimStart(),
    more,
  };
}
