// The chat's part of the menu.

import { computed, signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { MOST_UNREAD } from '../../../../schema/feed.ts';
import { mayCreate, NewChannel } from '../channel/create.tsx';
import { type Channel, channelNamed, channels, labelOf, myRoleIn, othersIn, titleOf } from '../client/channels.ts';
import { myRole } from '../client/community.ts';
import { go, href, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Avatar } from '../ui/data.tsx';
import { Ask, Quiet } from '../ui/forms.tsx';
import type { Parent } from '../ui/page.tsx';
import { PersonField } from '../ui/people.tsx';
import { Icon, Tool } from './icons.tsx';
import { directs, openDirect, putAway } from './state/direct.ts';
import { drafts } from './state/drafts.ts';
import { failureOf, unsent } from './state/outbox.ts';
import { online } from './state/presence.ts';
import { inbox, lastActiveOf, unread } from './state/unread.ts';

/** Channels that the reader has not joined fill the list up to this. */
const SHORT_LIST = 30;
const MOST_OTHERS = 8;

/** On a phone, the menu takes the whole screen while it is open. */
export const menuOpen = signal(false);

const current = computed(() => (/^(channels?|huddle)$/.test(route.value.page) ? route.value.args[0] : undefined));
const newInInbox = computed(() => inbox.value.filter((item) => item.unread));
/** As a text, so that typing redraws nothing. */
const drafted = computed(() =>
  JSON.stringify([...new Set([...drafts.all.values()].map(({ place }) => place.channel))]),
);

/** What is for the reader in person. */
const pressing = computed(() =>
  directs.value.reduce((sum, { id }) => sum + (unread.value.get(id)?.count ?? 0), newInInbox.value.length),
);

const listed = computed(() => {
  const all = channels.value.value?.filter(({ direct }) => !direct) ?? [];
  const joined = all.filter(({ id, archived }) => myRoleIn(id) && !archived);
  const others = all.filter((each) => !myRoleIn(each.id) && !each.private && !each.archived);
  const shown = new Set([...joined, ...others.slice(0, Math.max(0, SHORT_LIST - joined.length))]);
  return all.filter((each) => shown.has(each) || each.id === current.value);
});

const conversations = computed(() =>
  directs.value
    .filter(({ id }) => !putAway.value.has(id) || unread.value.has(id) || id === current.value)
    .sort((a, b) => lastActiveOf(b.id) - lastActiveOf(a.id)),
);

/** Goes to the channel above or below in the menu, or to the next one that has something unread. */
export function stepChannel(by: number, unreadOnly: boolean): void {
  const all = [...listed.value, ...conversations.value].filter(
    ({ id }) => !unreadOnly || unread.value.has(id) || id === current.value,
  );
  const at = all.findIndex(({ id }) => id === current.value);
  const next = all.at((Math.max(at, by < 0 ? 0 : -1) + by) % all.length);
  if (next) go(href(['channels', next.id]));
}

export function MenuButton(): JSX.Element {
  return (
    <span class={`menu-button ${pressing.value > 0 ? 'pressing' : ''}`}>
      <Tool
        icon={menuOpen.value ? 'close' : 'menu'}
        label="Menu"
        expanded={menuOpen.value}
        onClick={() => (menuOpen.value = !menuOpen.value)}
      />
    </span>
  );
}

export function Count({ of, urgent }: { of: number; urgent?: boolean }): JSX.Element | null {
  if (of === 0) return null;
  return (
    <span class={`count ${urgent ? 'urgent' : ''}`}>
      {of >= MOST_UNREAD ? `${MOST_UNREAD - 1}+` : of}
      <span class="unseen"> unread{urgent && ', for you'}</span>
    </span>
  );
}

export function Face({ of }: { of: string }): JSX.Element {
  return (
    <span class="face">
      <Avatar of={of} />
      {online.value.has(of) && <span class="online" role="img" aria-label="Online" />}
    </span>
  );
}

export function ChannelLabel({ channel }: { channel: Channel }): JSX.Element {
  return (
    <>
      {channel.direct ? (
        <Face of={othersIn(channel)[0] ?? (me.value as string)} />
      ) : (
        <Icon of={channel.private ? 'lock' : 'hash'} />
      )}
      <bdi>{labelOf(channel)}</bdi>
    </>
  );
}

interface LinkProps {
  channel: Channel;
  open: boolean;
  count: number;
  urgent: boolean;
  drafted: boolean;
}

function ChannelLink({ channel, open, count, urgent, drafted: hasDraft }: LinkProps): JSX.Element {
  return (
    <a
      href={href(['channels', channel.id])}
      class={count > 0 ? 'unread' : undefined}
      title={titleOf(channel)}
      aria-current={open ? 'page' : undefined}
    >
      <ChannelLabel channel={channel} />
      {hasDraft && !open && <Icon of="edit" />}
      <Count of={count} urgent={urgent} />
    </a>
  );
}

function Links({ of }: { of: readonly Channel[] }): JSX.Element {
  const withDrafts: string[] = JSON.parse(drafted.value);
  const mentioned = new Set(newInInbox.value.flatMap(({ channel, root }) => (root ? [] : channel)));
  const link = (channel: Channel): JSX.Element => (
    <ChannelLink
      key={channel.id}
      channel={channel}
      open={channel.id === current.value}
      count={unread.value.get(channel.id)?.count ?? 0}
      urgent={channel.direct || mentioned.has(channel.id)}
      drafted={withDrafts.includes(channel.id)}
    />
  );
  return <>{of.map(link)}</>;
}

export function Section({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <details class="section" open>
      <summary>{title}</summary>
      {children}
    </details>
  );
}

function NewDirect(): JSX.Element {
  const [count, setCount] = useState(1);
  const start = (values: Record<string, string>): Promise<void> =>
    openDirect(Object.values(values).filter(Boolean)).then(() => setCount(1));
  return (
    <Ask button="New message" title="New direct message" submit="Open the conversation" onSubmit={start}>
      {Array.from({ length: count }, (_, i) => (
        <PersonField key={i} name={`key${i}`} label={i === 0 ? 'Person' : `Person ${i + 1}`} optional={i > 0} />
      ))}
      {count < MOST_OTHERS && <Quiet onClick={() => setCount(count + 1)}>Add another person</Quiet>}
    </Ask>
  );
}

export function InboxLink(): JSX.Element {
  const failed = unsent.value.some(failureOf);
  const count = newInInbox.value.length;
  // The number on an installed app's icon.
  useEffect(() => void navigator.setAppBadge?.(pressing.value).catch(() => undefined), [pressing.value]);
  return (
    <a
      href="#/inbox"
      class={count > 0 ? 'unread' : undefined}
      aria-current={route.value.page === 'inbox' ? 'page' : undefined}
    >
      <Icon of="inbox" />
      <bdi>Inbox</bdi>
      {failed && <span class="count urgent">Not sent</span>}
      <Count of={count} urgent />
    </a>
  );
}

export function Conversations(): JSX.Element {
  const browsing = route.value.page === 'channels' && !channelNamed(current.value ?? '');
  return (
    <>
      <Section title="Channels">
        <Links of={listed.value} />
        <a href="#/channels?all=1" aria-current={browsing ? 'page' : undefined}>
          <Icon of="next" />
          <bdi>All channels</bdi>
        </a>
        {mayCreate() && <NewChannel />}
      </Section>
      {me.value && (myRole.value || mayCreate() || conversations.value.length > 0) && (
        <Section title="Direct messages">
          <Links of={conversations.value} />
          <NewDirect />
        </Section>
      )}
    </>
  );
}
