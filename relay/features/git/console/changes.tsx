import type { JSX } from 'preact';
import { Time, usePaged } from '../../../console/app/ui/data.tsx';
import { Empty } from '../../../console/app/ui/page.tsx';
import type { Changes } from '../browse.ts';

/** Lines. A longer change is folded. */
const LONGEST_OPEN = 500;

/** A file's part of a patch. */
function File({ patch }: { patch: string }): JSX.Element {
  const [head, ...hunks] = patch.split(/^(?=@@ )/m);
  const field = (name: string): string | undefined => new RegExp(`^${name}(.*?)\\t?$`, 'm').exec(head)?.[1];
  const name = field('rename to ') ?? field('\\+\\+\\+ b/') ?? field('--- a/') ?? field('diff --git .* "?b/');
  const notes = [
    field('rename from ') && `renamed from ${field('rename from ')}`,
    field('new file') && 'new',
    field('deleted file') && 'deleted',
    field('new mode') && 'mode changed',
    field('Binary files') && 'binary',
  ].filter(Boolean);
  const lines = hunks.join('').split('\n').slice(0, -1);
  const line = (text: string, i: number): JSX.Element => {
    if (text.startsWith('+'))
      return (
        <ins key={i} class="good">
          {text}
        </ins>
      );
    if (text.startsWith('-'))
      return (
        <del key={i} class="bad">
          {text}
        </del>
      );
    return (
      <span key={i} class={text.startsWith('@@') ? 'plain' : undefined}>
        {text}
      </span>
    );
  };
  return (
    <details open={lines.length < LONGEST_OPEN}>
      <summary>
        <code>{name}</code> <small>{notes.join(', ')}</small>
      </summary>
      {lines.length > 0 && <pre class="patch">{lines.map(line)}</pre>}
    </details>
  );
}

export function Commit({ found, filesAt }: { found: NonNullable<Changes['found']>; filesAt: string }): JSX.Element {
  const { id, author, time, message, patch, more } = found;
  const [files, moreFiles] = usePaged(patch.split(/^(?=diff --git )/m).filter(Boolean));
  return (
    <>
      <p class="wrapped">{message}</p>
      <p class="muted">
        {author}, <Time at={time} /> · <code>{id.slice(0, 8)}</code> · <a href={filesAt}>Its files</a>
      </p>
      {files.length === 0 && <Empty title="This commit changes no files" />}
      {files.map((file, i) => (
        <File key={i} patch={file} />
      ))}
      {moreFiles || (more && <p class="muted">It has more changes than can be shown here.</p>)}
    </>
  );
}
