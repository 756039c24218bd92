import { signal } from '@preact/signals';
import type { NostrEvent } from '../../../../../schema/event.ts';
import { tagValue } from '../../../../../schema/event.ts';
import { Kind } from '../../../../../schema/kinds.ts';
import type { Draft } from '../../../../client/http.ts';
import { Refused } from '../../../../client/refused.ts';
import { client, connectionProblem } from '../../client/http.ts';

const LASTS_MS = 90_000;
const REPEAT_MS = 60_000;
const MOST_FOLLOWED = 500;

/** Whether the reader is looking at this page. */
export const attending = signal(true);
const look = (): boolean => (attending.value = !document.hidden && document.hasFocus());
for (const type of ['focus', 'blur', 'visibilitychange']) addEventListener(type, look);
look();

export const online = signal<ReadonlySet<string>>(new Set());

/** Keeps keys for a time each, and shows those that it has after every change. A time of 0 takes a key out. */
export function timedKeys(show: (keys: string[]) => void): (key: string, ms: number) => void {
  const timers = new Map<string, number>();
  return function keep(key, ms): void {
    clearTimeout(timers.get(key));
    if (ms > 0) timers.set(key, window.setTimeout(keep, ms, key, 0));
    else timers.delete(key);
    show([...timers.keys()]);
  };
}

/** Publishes a status, at most once in `repeatMs`. A signer that refuses is not asked again. The relay's refusal may pass. */
export function announcer(repeatMs: number): (draft: Draft) => void {
  let quietUntil = 0;
  const resume = (): number => (quietUntil = Date.now() + repeatMs);
  return (draft) => {
    if (connectionProblem.peek() || Date.now() < quietUntil) return;
    quietUntil = Number.POSITIVE_INFINITY;
    client.publish(draft).then(resume, (error) => error instanceof Refused && resume());
  };
}

const keepOnline = timedKeys((keys) => (online.value = new Set(keys)));
const note = (key: string, status: string, ageMs = 0): void =>
  keepOnline(key, status === 'online' ? LASTS_MS - ageMs : 0);

/** Keeps `online` current for these keys. */
export function followPresence(keys: readonly string[]): () => void {
  const filter = { kinds: [Kind.presence], authors: keys.slice(0, MOST_FOLLOWED), limit: MOST_FOLLOWED };
  const learn = (statuses: NostrEvent[]): void => {
    for (const each of statuses) note(tagValue(each, 'p') ?? '', each.content, (client.now() - each.created_at) * 1000);
  };
  return client.subscribe([{ ...filter, limit: 0 }], {
    event: ({ pubkey, content }) => note(pubkey, content),
    // Without this answer, each key shows at its next repeat.
    ended: () => void client.signed<NostrEvent[]>('POST', '/query', [filter]).then(learn, () => undefined),
  });
}

/** Says that the signed-in key is here, for as long as the page is in view. */
export function announcePresence(): () => void {
  const publish = announcer(REPEAT_MS);
  const announce = (): unknown => document.hidden || publish({ kind: Kind.presence, content: 'online' });
  const timer = setInterval(announce, REPEAT_MS / 12);
  const stop = attending.subscribe(announce);
  return () => {
    clearInterval(timer);
    stop();
  };
}
