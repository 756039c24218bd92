import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { channels, nameIn } from '../client/channels.ts';
import { href } from '../client/router.ts';
import { Button, Quiet } from '../ui/forms.tsx';
import { Badge, Card, Empty, Loading, Notice, Page } from '../ui/page.tsx';
import { Files } from './attachments.tsx';
import { Post } from './message.tsx';
import { ChannelLabel, Count } from './navigation.tsx';
import { drafts, dropDraft, nameOfPlace, type Place } from './state/drafts.ts';
import { useMessages } from './state/messages.ts';
import { unsent } from './state/outbox.ts';
import { canPush, isPushing, startPush, stopPush } from './state/push.ts';
import { feed, inbox, lastActiveOf, markAllRead, unread } from './state/unread.ts';
import { dropUpload } from './state/uploads.ts';
import { Unsent } from './unsent.tsx';

function PlaceLink({ place: { channel, root, edits }, at = edits }: { place: Place; at?: string }): JSX.Element {
  return (
    <a href={href(['channels', channel, ...(root ? [root] : [])], { at })}>
      {root ? 'Open the thread in' : 'Open in'} {nameIn(channel)}
    </a>
  );
}

function Unread(): JSX.Element | null {
  const found = (channels.value.value ?? []).filter(({ id }) => unread.value.has(id));
  if (found.length === 0) return null;
  found.sort((a, b) => Number(b.direct) - Number(a.direct) || lastActiveOf(b.id) - lastActiveOf(a.id));
  return (
    <Card title="Unread">
      <div class="row">
        {found.slice(0, 40).map((channel) => (
          <a key={channel.id} class="button" href={href(['channels', channel.id])}>
            <ChannelLabel channel={channel} />
            <Count of={unread.value.get(channel.id)?.count ?? 0} urgent={channel.direct} />
          </a>
        ))}
        {found.length > 40 && <small>and {found.length - 40} more</small>}
      </div>
    </Card>
  );
}

function Mentions(): JSX.Element {
  const items = inbox.value;
  const found = useMessages(items.map(({ id }) => id));
  const row = (item: (typeof items)[number]): JSX.Element | undefined => {
    const message = found?.get(item.id);
    return (
      message && (
        <Post key={item.id} event={message.event} edit={message.edit}>
          <div class="row">
            <PlaceLink place={item} at={item.id} />
            {item.unread && <Badge tone="good">New</Badge>}
          </div>
        </Post>
      )
    );
  };
  const state = (): JSX.Element | undefined => {
    if (feed.value === null) return <Notice tone="warn">The relay cannot give your inbox just now.</Notice>;
    if (!feed.value || !found) return <Loading />;
    return items.length > 0 ? undefined : (
      <Empty title="Nothing yet">Mentions of you and replies in your threads come here.</Empty>
    );
  };
  return <Card title="Mentions and replies">{state() ?? <div class="posts">{items.map(row)}</div>}</Card>;
}

/** Here they can be reached even if their channel cannot. */
function Written(): JSX.Element | null {
  const kept = [...drafts.all.values()];
  if (kept.length + unsent.value.length === 0) return null;
  const discard = (place: Place, files: readonly string[]) => (): void => {
    dropDraft(place);
    files.forEach(dropUpload);
  };
  return (
    <Card title="Drafts and unsent messages" lead="They are kept in this browser.">
      <div class="posts">
        {unsent.value.map((entry) => (
          <div key={entry.id} class="written">
            <Unsent entry={entry} />
            <PlaceLink place={entry.place} />
          </div>
        ))}
        {kept.map(({ place, text, files }) => (
          <div key={nameOfPlace(place)} class="written">
            <p class="typed" dir="auto">
              {text}
            </p>
            <Files ids={files} />
            <div class="row">
              <Badge>Draft</Badge>
              <PlaceLink place={place} />
              <Quiet onClick={discard(place, files)}>Discard</Quiet>
            </div>
          </div>
        ))}
      </div>
    </Card>
  );
}

function Notifications(): JSX.Element {
  const lead = isPushing()
    ? 'This device is told of mentions, replies and direct messages, also while the console is closed.'
    : 'Be told of mentions, replies and direct messages while the console is closed. The push service sees none of their text.';
  const unable =
    'This browser cannot show them here. They need HTTPS, and on an iPhone, the console on the Home Screen.';
  const button = <Button onClick={isPushing() ? stopPush : startPush}>{isPushing() ? 'Turn off' : 'Turn on'}</Button>;
  return <Card title="Notifications" lead={canPush() ? lead : unable} actions={canPush() && button} />;
}

export function Inbox(): JSX.Element {
  // The offer stands first until it has been taken up.
  const [invites] = useState(canPush() && !isPushing());
  const anyUnread = unread.value.size > 0 || inbox.value.some((item) => item.unread);
  return (
    <Page title="Inbox" actions={anyUnread && <Button onClick={markAllRead}>Mark all as read</Button>}>
      {invites && <Notifications />}
      <Written />
      <Unread />
      <Mentions />
      {!invites && <Notifications />}
    </Page>
  );
}
