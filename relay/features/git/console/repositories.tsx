import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { ensureJoined, isWithinReach } from '../../../console/app/channel/join.tsx';
import { type Channel, isPostable, optionsOf, titleOf, useChannels } from '../../../console/app/client/channels.ts';
import { may, mode } from '../../../console/app/client/community.ts';
import { ADDRESS, publish, query } from '../../../console/app/client/http.ts';
import { newestOf, useEvents } from '../../../console/app/client/load.ts';
import { go, href, route } from '../../../console/app/client/router.ts';
import { me } from '../../../console/app/client/session.ts';
import { Person, Time } from '../../../console/app/ui/data.tsx';
import { Ask, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Notice, Page } from '../../../console/app/ui/page.tsx';
import { isRepositoryName } from '../announcement.ts';
import { readersIn, readersOfRepository } from './owning.tsx';
import { cloneAddress, Repository } from './repository.tsx';

async function announce({ name, description, channel }: Values): Promise<void> {
  const owner = me.peek() as string;
  if (!isRepositoryName(name))
    throw new Error('A name is up to 64 letters, digits, dots, - and _. It cannot start with a dot or end in .git.');
  // A second announcement would replace the first, with its maintainers and protections.
  const { events } = await query({ kinds: [Kind.repository], authors: [owner], '#d': [name] });
  if (events.length > 0) throw new Error('You already have a repository of that name.');
  if (channel) await ensureJoined(channel);
  const tags = Object.entries({
    d: name,
    name,
    description,
    h: channel,
    clone: cloneAddress(owner, name),
    relays: ADDRESS,
  });
  await publish({ kind: Kind.repository, tags: tags.filter(([, value]) => value) });
  go(href(['repositories', owner, name]));
}

function PlaceField({ channels = [] }: { channels?: Channel[] }): JSX.Element {
  const [chosen, choose] = useState('');
  const offered = channels.filter((channel) => isPostable(channel) && isWithinReach(channel));
  const channel = offered.find(({ id }) => id === chosen);
  const pushers = channel ? `The members of ${titleOf(channel)} can push.` : 'You can push.';
  return (
    <>
      <Field label="Channel" name="channel" options={[['', 'None'], ...optionsOf(offered)]} onChoose={choose} />
      <Notice tone={channel?.private || mode.value === 'members' ? 'plain' : 'warn'}>
        {readersIn(channel)} can read it. {pushers}
      </Notice>
    </>
  );
}

const MOST = 1000;

function List(): JSX.Element {
  const announcements = useEvents([{ kinds: [Kind.repository], limit: MOST }]);
  const channels = useChannels().value;
  const create = may('write') && (
    <Ask button="New repository" submit="Create" onSubmit={announce} prominent>
      <Field label="Name" name="name" required />
      <Field label="Description" name="description" />
      <PlaceField channels={channels} />
    </Ask>
  );
  const nameOf = (event: NostrEvent): string => tagValue(event, 'd') ?? '';
  return (
    <Page title="Repositories" lead="Git repositories that this community hosts." actions={create}>
      <Listing
        title={announcements.more ? 'The most recently announced repositories' : 'All repositories'}
        of={{ ...announcements, value: announcements.value && newestOf(announcements.value).reverse() }}
        none="No repositories yet"
        hint="A member creates one here, and pushes to it with git."
        columns={{
          Name: (event) => <a href={href(['repositories', event.pubkey, nameOf(event)])}>{nameOf(event)}</a>,
          About: (event) => tagValue(event, 'description'),
          'Who can read it': (event) => readersOfRepository(event, channels),
          Owner: ({ pubkey }) => <Person of={pubkey} />,
          Announced: ({ created_at }) => <Time at={created_at} />,
        }}
      />
    </Page>
  );
}

export function Repositories(): JSX.Element {
  const [owner, name] = route.value.args;
  return /^[0-9a-f]{64}$/.test(owner) && name ? <Repository owner={owner} name={name} /> : <List />;
}
