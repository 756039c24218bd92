import { signal } from '@preact/signals';
import type { NostrEvent } from '../../../../../schema/event.ts';
import { tagValue } from '../../../../../schema/event.ts';
import { Kind } from '../../../../../schema/kinds.ts';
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
const timers = new Map<string, number>();

function note(key: string, status: string, ageMs = 0): void {
  clearTimeout(timers.get(key));
  if (status === 'online') timers.set(key, window.setTimeout(note, LASTS_MS - ageMs, key, 'offline'));
  else timers.delete(key);
  online.value = new Set(timers.keys());
}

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

/** Says that the signed-in key is here, for as long as the page is in view. A signer that refuses is not asked again. */
export function announcePresence(): () => void {
  let quietUntil = 0;
  const announce = (): void => {
    if (document.hidden || connectionProblem.peek() || Date.now() < quietUntil) return;
    quietUntil = Number.POSITIVE_INFINITY;
    const resume = (): number => (quietUntil = Date.now() + REPEAT_MS);
    client
      .publish({ kind: Kind.presence, content: 'online' })
      .then(resume, (error) => error instanceof Refused && resume());
  };
  const timer = setInterval(announce, REPEAT_MS / 12);
  const stop = attending.subscribe(announce);
  return () => {
    clearInterval(timer);
    stop();
  };
}
