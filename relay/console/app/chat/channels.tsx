import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { isHex } from '../../../../schema/event.ts';
import { FirstChannel, mayCreate, NewChannel } from '../channel/create.tsx';
import { type Channel, channelNamed, MOST_CHANNELS, myRoleIn, titleOf, useChannels } from '../client/channels.ts';
import { fold } from '../client/people.ts';
import { href, redirect, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { formatNumber, usePaged } from '../ui/data.tsx';
import { Await, Badge, Empty, Loading, Page } from '../ui/page.tsx';
import { loadMarkdown } from './markdown.tsx';
import { Room } from './room.tsx';
import { KeptMap } from './state/kept.ts';

const visits = new KeptMap<string>('visited');

function First(): JSX.Element {
  return (
    <Page title="Channels" layout="narrow">
      {mayCreate() ? (
        <FirstChannel />
      ) : (
        <Empty title="No channels yet">
          {me.value ? 'None has been opened to you.' : <a href="#/signin">Sign in to create one</a>}
        </Empty>
      )}
    </Page>
  );
}

function Directory({ channels, cut }: { channels: Channel[]; cut?: boolean }): JSX.Element {
  const [text, setText] = useState('');
  const found = channels.filter(
    ({ direct, name, about }) => !direct && fold(`${name} ${about ?? ''}`).includes(fold(text)),
  );
  const [listed, more] = usePaged(found);
  return (
    <Page
      title="Channels"
      lead={cut && `These are the ${formatNumber(MOST_CHANNELS)} that changed last.`}
      actions={mayCreate() && <NewChannel />}
    >
      <input
        type="search"
        aria-label="Find a channel"
        placeholder="Find a channel"
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
      <ul class="card directory">
        {listed.map((channel) => (
          <li key={channel.id}>
            <div class="row">
              <a href={href(['channels', channel.id])}>{titleOf(channel)}</a>
              {myRoleIn(channel.id) && <Badge tone="good">Joined</Badge>}
              {channel.private && <Badge>Private</Badge>}
              {channel.archived && <Badge>Archived</Badge>}
            </div>
            <small class="purpose">{channel.about}</small>
          </li>
        ))}
        {listed.length === 0 && <li class="muted">No channel matches.</li>}
      </ul>
      {more}
    </Page>
  );
}

/** Only the address says which room is open, so nothing but its user can change that. This one puts a room there. */
function Usual({ channels }: { channels: Channel[] }): JSX.Element {
  const usual =
    channelNamed(visits.peek('channel') ?? '') ??
    channels.find(({ id, direct, archived }) => myRoleIn(id) && !direct && !archived) ??
    channels.find((each) => !each.private) ??
    channels[0];
  useEffect(() => usual && redirect(href(['channels', usual.id])), [!usual]);
  return usual ? <Loading /> : <First />;
}

function Chat({ channels, cut }: { channels: Channel[]; cut?: boolean }): JSX.Element {
  const { args, query } = route.value;
  const open = channelNamed(args[0]);
  useEffect(() => open && visits.set('channel', open.id), [open?.id]);
  if (open) return <Room key={open.id} channel={open} root={isHex(args[1], 64) ? args[1] : undefined} />;
  if (!args[0]) return query.has('all') ? <Directory channels={channels} cut={cut} /> : <Usual channels={channels} />;
  return (
    <div class="loading">
      <Page title="Not found" layout="narrow">
        <Empty title="There is no such channel, or it is hidden from you">
          <a href="#/channels?all=1">Go to the channels</a>
        </Empty>
      </Page>
    </div>
  );
}

export function Channels(): JSX.Element {
  const channels = useChannels();
  useEffect(loadMarkdown, []);
  return <Await for={channels}>{(list) => <Chat channels={list} cut={channels.more} />}</Await>;
}
