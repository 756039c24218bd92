import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { tagValue } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { useChannels } from '../../../console/app/client/channels.ts';
import { myRole } from '../../../console/app/client/community.ts';
import { client, request } from '../../../console/app/client/http.ts';
import { newestOf, useEvents, useLoad } from '../../../console/app/client/load.ts';
import { go, href, route } from '../../../console/app/client/router.ts';
import { me } from '../../../console/app/client/session.ts';
import { gitHeaders } from '../../../console/app/client/tokens.ts';
import { Copy, formatBytes, Table, Time } from '../../../console/app/ui/data.tsx';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Await, Card, Empty, Page } from '../../../console/app/ui/page.tsx';
import { announcementAddress } from '../announcement.ts';
import type { Changes, Files, History } from '../browse.ts';
import { Commit } from './changes.tsx';
import { Owning, readersOfRepository } from './owning.tsx';

/** The address of another view of this repository, at the same commit unless it says otherwise. */
type Link = (query: { at?: string; path?: string; skip?: string; changes?: string }) => string;
type Shown<Part extends Files | History> = { found: NonNullable<Part['found']>; link: Link };

const TITLES = { files: 'Files', commits: 'Commits', changes: 'Changes' };

export const cloneAddress = (owner: string, name: string): string =>
  `${location.origin}/git/${npubOf(owner)}/${encodeURIComponent(name)}`;

function Contents({ found, path, link }: Shown<Files> & { path: string }): JSX.Element {
  if (found.type === 'blob') {
    if (found.text) return <pre class="wrapped">{found.text}</pre>;
    if (found.size === 0) return <Empty title="This file is empty" />;
    return <Empty title="This file is binary or too long to show">It has {formatBytes(found.size)}.</Empty>;
  }
  return (
    <>
      <Table
        rows={found.entries.toSorted((a, b) => Number(b.type === 'tree') - Number(a.type === 'tree'))}
        none="This commit has no files"
        columns={{
          Name: ({ name, type }) =>
            type === 'commit' ? (
              `${name} (submodule)`
            ) : (
              <a href={link({ path: path ? `${path}/${name}` : name })}>{type === 'tree' ? `${name}/` : name}</a>
            ),
          Size: ({ size }) => size !== null && formatBytes(size),
        }}
      />
      {found.more && <p class="muted">The folder has more files than can be listed here.</p>}
    </>
  );
}

function Commits({ found, skip, link }: Shown<History> & { skip: number }): JSX.Element {
  return (
    <>
      <Table
        rows={found.commits}
        columns={{
          Subject: ({ subject }) => subject,
          Author: ({ author }) => author,
          Date: ({ time }) => <Time at={time} />,
          Commit: ({ id }) => (
            <a href={link({ at: id, changes: '1' })}>
              <code>{id.slice(0, 8)}</code>
            </a>
          ),
        }}
      />
      {found.more && <a href={link({ skip: String(skip + found.commits.length) })}>Earlier commits</a>}
    </>
  );
}

function Crumbs({ name, path, link }: { name: string; path: string; link: Link }): JSX.Element {
  const parts = path.split('/').filter(Boolean);
  return (
    <nav class="crumbs" aria-label="Path">
      {[name, ...parts].map((part, depth) => (
        <a key={depth} href={link({ path: parts.slice(0, depth).join('/') })}>
          {part}
        </a>
      ))}
    </nav>
  );
}

export function Repository({ owner, name }: { owner: string; name: string }): JSX.Element {
  const { query } = route.value;
  const [path, skip] = [query.get('path') ?? '', query.get('skip')];
  const address = cloneAddress(owner, name);
  const part = query.has('changes') ? 'changes' : skip ? 'commits' : 'files';
  const top = part === 'files' && !path;
  const channels = useChannels().value;
  const announcements = useEvents([{ kinds: [Kind.repository], authors: [owner], '#d': [name] }]).value;
  const [announcement] = newestOf(announcements ?? []);
  const pushes = useEvents([
    { kinds: [Kind.repositoryState], '#a': [announcementAddress({ owner, name })], limit: 0 },
  ]).value;
  const browsed = useLoad(
    async () =>
      request<Files | History | Changes>(`${address}/${part}?${query}`, {
        headers: await gitHeaders(),
        // Otherwise a 401 makes the browser ask for a password.
        credentials: 'omit',
      }),
    [address, String(query)],
  );
  useEffect(() => pushes && browsed.reload(), [pushes]);
  const link: Link = (to) => href(['repositories', owner, name], { at: query.get('at') ?? undefined, ...to });
  const view = ({ at, refs, found }: Files | History | Changes): JSX.Element => {
    if (!found) return <Empty title="Nothing has been pushed yet" />;
    if ('patch' in found) return <Commit found={found} filesAt={link({})} />;
    const choose = (ref: string): void => go(link({ at: ref, skip: skip ? '0' : undefined }));
    return (
      <>
        <div class="row">
          <select aria-label="Branch or tag" value={at} onChange={({ currentTarget }) => choose(currentTarget.value)}>
            {[...new Set([...refs, at])].map((ref) => (
              <option key={ref} value={ref}>
                {/^refs\/(?:heads\/)?(.*)/.exec(ref)?.[1] ?? ref.slice(0, 8)}
              </option>
            ))}
          </select>
          <Crumbs name={name} path={path} link={link} />
        </div>
        {'commits' in found ? (
          <Commits found={found} skip={Number(skip)} link={link} />
        ) : (
          <Contents found={found} path={path} link={link} />
        )}
      </>
    );
  };
  const other = (
    <a class="button" href={link({ skip: skip ? undefined : '0', ...(part === 'changes' && { at: undefined }) })}>
      {skip ? 'Files' : 'Commits'}
    </a>
  );
  return (
    <Page
      title={name}
      lead={announcement && tagValue(announcement, 'description')}
      actions={<a href="#/repositories">All repositories</a>}
    >
      <Copy label="Clone address" text={address} />
      {announcement && <p>{readersOfRepository(announcement, channels)} can read it.</p>}
      <Card title={TITLES[part]} actions={browsed.value?.found && other}>
        <Await for={browsed}>{view}</Await>
      </Card>
      {top && myRole.value && <Pushing address={address} path={new URL(address).pathname} />}
      {top && announcement && owner === me.value && <Owning announcement={announcement} />}
    </Page>
  );
}

const HELPER = '~/.git-credential-meridian.mjs';

function Pushing({ address, path }: { address: string; path: string }): JSX.Element {
  const [token, setToken] = useState<string>();
  const steps = [
    `curl -fo ${HELPER} ${location.origin}/console/git-credential-meridian.js`,
    `git config --global --replace-all credential.${location.origin}.helper ''`,
    `git config --global --add credential.${location.origin}.helper '!node ${HELPER} --key-file ~/.nostr-key'`,
    `git push ${address} HEAD`,
  ];
  return (
    <Card title="How to push" lead="Git signs in with your Nostr key. Cloning a private repository works the same way.">
      <div class="row">
        <Button onClick={async () => setToken(await client.httpToken(path, 'GET'))}>Make a push command</Button>
        <small>It needs nothing but git, and works for ten minutes, for this repository alone.</small>
      </div>
      {token && (
        <Copy label="Push command" text={`git -c "http.extraHeader=Authorization: ${token}" push ${address} HEAD`} />
      )}
      <details>
        <summary>Set it up for good</summary>
        <div class="stack">
          <p>
            This needs Node.js 20. Save your secret key, from <a href="#/account">your account</a>, in{' '}
            <code>~/.nostr-key</code>, and run:
          </p>
          <pre class="wrapped">{steps.join('\n')}</pre>
        </div>
      </details>
    </Card>
  );
}
