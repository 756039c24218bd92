import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Kind } from '../../../../schema/kinds.ts';
import { subscribe } from '../client/http.ts';
import { nameOf } from '../client/profiles.ts';
import { me } from '../client/session.ts';
import { announcer, timedKeys } from './state/presence.ts';

const LASTS_MS = 5000;
const REPEAT_MS = 3000;

const announce = announcer(REPEAT_MS);

export const sayTyping = (channel: string): void => announce({ kind: Kind.typing, tags: [['h', channel]] });

export function Typing({ channel }: { channel: string }): JSX.Element {
  const [typists, setTypists] = useState<string[]>([]);
  useEffect(() => {
    const keep = timedKeys(setTypists);
    return subscribe([{ kinds: [Kind.typing, Kind.message], '#h': [channel], limit: 0 }], {
      event: ({ pubkey, kind }) => keep(pubkey, kind === Kind.typing && pubkey !== me.peek() ? LASTS_MS : 0),
    });
  }, [channel]);
  const who = typists.length > 3 ? 'Several people' : typists.map(nameOf).join(', ');
  return <small class="typing">{who && `${who} ${typists.length > 1 ? 'are' : 'is'} typing…`}</small>;
}
