// An owner's view of an agent. All of it is encrypted between the two.
import { isRecord, type NostrEvent, tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { KEPT_TURNS, type ObserverFrame } from '../../schema/observer.ts';
import type { Client } from './client.ts';
import type { Refused } from './refused.ts';
import { retrying } from './retry.ts';
import { cipherOf } from './signers.ts';

export interface Watcher {
  frame(frame: ObserverFrame): void;
  /** It is listening, as it is again after each new connection. What was sent meanwhile is lost. */
  listening?(): void;
  closed?(refusal: Refused): void;
}

const isFrame = (value: unknown): value is ObserverFrame =>
  isRecord(value) && typeof value.kind === 'string' && typeof value.timestamp === 'string' && isRecord(value.payload);

/** What an event says to the client's key, or nothing if it cannot be read. */
export async function decrypted(client: Client, { pubkey, content }: NostrEvent): Promise<unknown> {
  const text = cipherOf(client.requireSigner()).decrypt(pubkey, content);
  return text.then((json) => JSON.parse(json)).catch(() => undefined);
}

/** Sends one frame, from an agent to its owner as `telemetry` or back as `control`. */
export async function sendFrame(
  client: Client,
  to: string,
  frame: 'telemetry' | 'control',
  body: object,
): Promise<void> {
  const signer = client.requireSigner();
  const agent = frame === 'control' ? to : await signer.getPublicKey();
  const content = await cipherOf(signer).encrypt(to, JSON.stringify(body));
  await client.publish({
    kind: Kind.observerFrame,
    content,
    tags: [
      ['p', to],
      ['agent', agent],
      ['frame', frame],
    ],
  });
}

/** An agent's progress, live and in order. It resolves to the way to stop. */
export async function watchAgent(client: Client, agent: string, watcher: Watcher): Promise<() => void> {
  const owner = await client.requireSigner().getPublicKey();
  let last: Promise<unknown> = Promise.resolve();
  return client.subscribe([{ kinds: [Kind.observerFrame], authors: [agent], '#p': [owner], limit: 0 }], {
    event(event) {
      if (tagValue(event, 'frame') !== 'telemetry') return;
      const opened = decrypted(client, event);
      last = last.then(() => opened).then((frame) => isFrame(frame) && watcher.frame(frame));
    },
    ended: watcher.listening,
    closed: watcher.closed,
  });
}

/** The frames of each of an agent's last turns, oldest first. The agent need not be running. */
export async function replayTurns(client: Client, agent: string, count = KEPT_TURNS): Promise<ObserverFrame[][]> {
  const owner = await client.requireSigner().getPublicKey();
  const { numbered } = await client.queryOrdered({
    kinds: [Kind.turnRecord],
    authors: [agent],
    '#p': [owner],
    limit: count,
  });
  const turns = await Promise.all(numbered.reverse().map(({ event }) => decrypted(client, event)));
  return turns.filter(Array.isArray).map((frames) => frames.filter(isFrame));
}

/** Asks an agent to end its turns in one channel, or in all. One that is not connected does not hear it. */
export function cancelTurns(client: Client, agent: string, channelId?: string): Promise<void> {
  return retrying(() => sendFrame(client, agent, 'control', { type: 'cancel_turn', channelId }), client);
}
