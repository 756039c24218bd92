import type { JSX } from 'preact';
import { FirstChannel, mayCreate, NewChannel } from '../channel/create.tsx';
import { type Channel, MOST_CHANNELS, myRoleIn, titleOf, useChannels } from '../client/channels.ts';
import { href, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { formatNumber, usePaged } from '../ui/data.tsx';
import { Page } from '../ui/page.tsx';
import { Await, Empty } from '../ui/states.tsx';
import { Room } from './room.tsx';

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

function Chat({ channels, cut }: { channels: Channel[]; cut?: boolean }): JSX.Element {
  const { args, query } = route.value;
  const [listed, more] = usePaged(channels);
  const usual = channels.find(({ id }) => myRoleIn(id)) ?? channels.find((each) => !each.private) ?? channels[0];
  const open = args[0] ? channels.find(({ id }) => id === args[0]) : usual;
  if (!usual) return <First />;
  return (
    <div class={`chat ${query.has('all') ? 'listing' : ''}`}>
      <nav class="links" aria-label="Channels">
        <h2>Channels</h2>
        {listed.map((each) => (
          <a key={each.id} href={href(['channels', each.id])} aria-current={each === open ? 'page' : undefined}>
            {titleOf(each)}
          </a>
        ))}
        {more || (cut && <small>These are the {formatNumber(MOST_CHANNELS)} that changed last.</small>)}
        {mayCreate() && <NewChannel />}
      </nav>
      {open ? (
        <Room key={open.id} channel={open} root={args[1]} />
      ) : (
        <Empty title="There is no such channel, or it is hidden from you">
          <a href="#/channels">Go to the channels</a>
        </Empty>
      )}
    </div>
  );
}

export function Channels(): JSX.Element {
  const channels = useChannels();
  return <Await for={channels}>{(list) => <Chat channels={list} cut={channels.more} />}</Await>;
}
