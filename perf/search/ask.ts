import type { NostrEvent } from '../../schema/event.ts';
import type { Client } from '../load/client.ts';
import { encodeMessage } from '../load/frames.ts';
import { quantile } from '../load/statistics.ts';

export function spread(ms: number[]): string {
  const at = (share: number): string => quantile(ms, share).toFixed(1);
  return `p50 ${at(0.5)}, p99 ${at(0.99)}, max ${at(1)} ms of ${ms.length}`;
}

/** One REQ, to EOSE. */
export function ask(client: Client, filter: object): Promise<NostrEvent[]> {
  return new Promise((resolve, reject) => {
    const events: NostrEvent[] = [];
    client.onEvent = (bytes, start, end) => events.push(JSON.parse(bytes.toString('utf8', start, end))[2]);
    client.onRead = () => client.failure && reject(client.failure);
    client.onEose = () => {
      client.send(encodeMessage('CLOSE', 'q'));
      client.onEvent = () => undefined;
      resolve(events);
    };
    client.send(encodeMessage('REQ', 'q', filter));
  });
}
