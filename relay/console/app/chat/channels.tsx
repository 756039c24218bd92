import type { JSX } from 'preact';
import { Kind } from '../../../../schema/kinds.ts';
import { type Channel, MOST_CHANNELS, myRoleIn, titleOf, useChannels } from '../client/channels.ts';
import { may, mode, myRole, refresh } from '../client/community.ts';
import { randomHex } from '../client/http.ts';
import { go, href, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { publish } from '../client/socket.ts';
import { formatNumber, usePaged } from '../ui/data.tsx';
import { Ask, Check, Field, Form, type Values } from '../ui/forms.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Await, Empty } from '../ui/states.tsx';
import { Room } from './room.tsx';

const mayCreate = (): boolean => may('create-channel') || (!!me.value && mode.value === 'open' && !myRole.value);

/** An id can never be used again, so it is the name with a random end. */
async function create({ name, about, secret }: Values): Promise<void> {
  const bare = name.replace(/^#\s*/, '');
  const words = bare.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const id = [...words.slice(0, 5), randomHex(2)].join('-');
  const flags = secret ? [['private'], ['restricted'], ['closed']] : [];
  const tags = [['h', id], ['name', bare], ...(about ? [['about', about]] : []), ...flags];
  await publish({ kind: Kind.createGroup, tags });
  await refresh();
  go(href(['channels', id]));
}

function Fields({ name }: { name?: string }): JSX.Element {
  return (
    <>
      <Field label="Name" name="name" initial={name} required />
      <Field label="What is it for?" name="about" />
      <Check label="Private: only people who are added can read it" name="secret" />
    </>
  );
}

function First(): JSX.Element {
  return (
    <Page title="Channels" layout="narrow">
      {mayCreate() ? (
        <Card title="Create the first channel" lead="Any NIP-29 client can join it too.">
          <Form submit="Create the channel" onSubmit={create}>
            <Fields name="general" />
          </Form>
        </Card>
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
        {mayCreate() && (
          <Ask button="New channel" title="New channel" submit="Create the channel" onSubmit={create}>
            <Fields />
          </Ask>
        )}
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
