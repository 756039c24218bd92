import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Kind } from '../../../../schema/kinds.ts';
import { connectionProblem, publish, Refused, subscribe } from '../client/http.ts';
import { nameOf } from '../client/profiles.ts';
import { me } from '../client/session.ts';

const LASTS_MS = 5000;
const REPEAT_MS = 3000;

let quietUntil = 0;

export function sayTyping(channel: string): void {
  if (Date.now() < quietUntil || connectionProblem.peek()) return;
  quietUntil = Number.POSITIVE_INFINITY;
  const resume = (): void => {
    quietUntil = Date.now() + REPEAT_MS;
  };
  // A signer that refuses this is not asked again. The relay's refusal may pass.
  publish({ kind: Kind.typing, tags: [['h', channel]] }).then(resume, (error) => error instanceof Refused && resume());
}

export function Typing({ channel }: { channel: string }): JSX.Element {
  const [typists, setTypists] = useState<string[]>([]);
  useEffect(() => {
    const timers = new Map<string, number>();
    const mark = (key: string, typing: boolean): void => {
      clearTimeout(timers.get(key));
      if (typing) timers.set(key, window.setTimeout(mark, LASTS_MS, key, false));
      else timers.delete(key);
      setTypists([...timers.keys()]);
    };
    return subscribe([{ kinds: [Kind.typing, Kind.message], '#h': [channel], limit: 0 }], {
      event: ({ pubkey, kind }) => mark(pubkey, kind === Kind.typing && pubkey !== me.peek()),
    });
  }, [channel]);
  const who = typists.length > 3 ? 'Several people' : typists.map(nameOf).join(', ');
  return <small class="typing">{who && `${who} ${typists.length > 1 ? 'are' : 'is'} typing…`}</small>;
}
