import { useEffect, useRef } from 'preact/hooks';
import { channels, followChannels, othersIn } from '../../client/channels.ts';
import { mode, myGrants, myRole } from '../../client/community.ts';
import { followRoles } from '../../client/profiles.ts';
import { me } from '../../client/session.ts';
import { directs, followPutAway } from './direct.ts';
import { runOutbox } from './outbox.ts';
import { announcePresence, followPresence } from './presence.ts';
import { keepPush } from './push.ts';
import { followFeed } from './unread.ts';

/** Runs `start` while `key` is truthy, and afresh when that or an input changes. */
function useWhile<Key>(key: Key | undefined | false, start: (key: Key) => () => void, ...inputs: unknown[]): void {
  useEffect(() => (key ? start(key) : undefined), [key, ...inputs]);
}

/** Keeps the chat's state current on every page, once the reader is known to be `inside` the community or not. */
export function useChatState(known: boolean, inside: boolean): void {
  const reader = known && inside && (me.value ?? 'anyone');
  const key = reader && me.value;
  const access = `${mode.value} ${myGrants.value.map(({ row }) => row)}`;
  const readable = channels.value.value
    ?.map(({ id, private: secret }) => `${secret} ${id}`)
    .sort()
    .join('\n');
  // The feed does not wait for the list of channels, and is asked for again only when that changes.
  const listed = useRef({ readable, changes: 0 }).current;
  if (readable !== undefined && listed.readable !== undefined && readable !== listed.readable) listed.changes++;
  listed.readable = readable;
  const partners = [...new Set(directs.value.flatMap(othersIn))].sort();
  useWhile(reader, followChannels, access);
  useWhile(reader, followRoles, myRole.value);
  useWhile(key, followFeed, access, listed.changes);
  useWhile(key, followPutAway);
  useWhile(myRole.value && key, announcePresence);
  useWhile(partners.length > 0 && key, () => followPresence(partners), partners.join());
  // Someone who has been put out must still learn that their messages were not sent.
  useWhile(known && me.value, runOutbox);
  // A renewal that fails is tried again at the next visit.
  useEffect(() => void (known && keepPush().catch(() => undefined)), [known, me.value]);
}
