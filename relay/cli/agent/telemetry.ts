import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { Kind } from '../../../schema/kinds.ts';
import { KEPT_TURNS, type ObserverFrame } from '../../../schema/observer.ts';
import { getChannel } from '../../client/channels.ts';
import { Client } from '../../client/client.ts';
import { sendFrame } from '../../client/observer.ts';
import { retrying, sleep } from '../../client/retry.ts';
import { cipherOf } from '../../client/signers.ts';
import type { Member } from './member.ts';
import type { Trigger } from './triggers.ts';

/** Signing a frame takes the thread for some milliseconds, which a turn's first steps should not wait for. */
const FRAME_MS = 50;
const MOST_WAITING = 200;
/** Chunks of text that come within this time are one frame. */
const MERGE_MS = 200;
const SAVE_MS = 10_000;
const LONGEST_TEXT = 2000;
const FRAME_BYTES = 8000;
/** NIP-44 takes 65,535. */
const RECORD_BYTES = 60_000;

type Chunk = Extract<SessionUpdate, { sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk' }>;

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function brief(payload: object): Record<string, unknown> {
  const shortened = JSON.stringify(payload, (_, value) =>
    typeof value === 'string' && value.length > LONGEST_TEXT ? `${value.slice(0, LONGEST_TEXT)}…` : value,
  );
  return Buffer.byteLength(shortened) > FRAME_BYTES
    ? { beginning: shortened.slice(0, LONGEST_TEXT) }
    : JSON.parse(shortened);
}

/** Tells the owner what the agent does. It has its own connection and nothing waits for it, so frames are dropped and never chat. */
export function openTelemetry(member: Member, owner: string) {
  const { address: url, signer, signal } = member.client;
  const client = new Client({ url, signer, signal });
  const waiting: ObserverFrame[] = [];
  let seq = 0;
  let sending = false;

  /** The owner is a member, and so reads every channel that is not private. If the relay will not say, it is a no. */
  function ownerReads(id: string): Promise<boolean> {
    const ask = async (): Promise<boolean> => {
      const channel = await getChannel(client, id);
      if (!channel?.private) return channel !== undefined;
      return (await client.manage('listmembers', id)).some(({ pubkey }) => pubkey === owner);
    };
    return retrying(ask, client).catch(() => false);
  }

  function enqueue(frame: ObserverFrame): void {
    if (waiting.push(frame) > MOST_WAITING) waiting.shift();
    if (!sending) void drain();
  }

  async function drain(): Promise<void> {
    sending = true;
    while (waiting.length > 0 && !client.signal?.aborted) {
      await sleep(FRAME_MS);
      await sendFrame(client, owner, 'telemetry', waiting.shift() as ObserverFrame).catch(() => undefined);
    }
    sending = false;
  }

  /** Nothing is sent or saved of a turn in a channel that the owner cannot read. Each save asks that again. */
  return ({ channel, event }: Trigger): TurnLog => {
    let shown = sleep(FRAME_MS).then(() => ownerReads(channel.id));
    let slot: number | undefined;
    const send = (kind: string, payload: object): ObserverFrame => {
      const place = { channelId: channel.id, turnId: event.id };
      const frame = { seq: ++seq, timestamp: new Date().toISOString(), kind, ...place, payload: brief(payload) };
      void shown.then((isShown) => isShown && enqueue(frame));
      return frame;
    };
    let created_at = 0;
    const save = async (frames: readonly ObserverFrame[]): Promise<void> => {
      shown = shown.then((was) => was && ownerReads(channel.id));
      if (!(await shown)) return;
      slot ??= member.state.value.turnCount++ % KEPT_TURNS;
      member.state.saveSoon();
      created_at = Math.max(member.client.now(), created_at + 1);
      const tags = [
        ['d', `${slot}`],
        ['p', owner],
        ['expiration', `${created_at + 7 * 86_400}`],
      ];
      const draft = { kind: Kind.turnRecord, created_at, tags };
      const content = await cipherOf(client.requireSigner()).encrypt(owner, JSON.stringify(frames));
      await retrying(() => client.publish({ ...draft, content }), client);
    };
    const log = turnLog(send, save);
    log.note('turn_started', { author: event.pubkey });
    return log;
  };
}

/** One turn's frames. Its record holds the first and the latest, and is saved as it goes, so that it outlasts a crash. */
function turnLog(
  send: (kind: string, payload: object) => ObserverFrame,
  save: (frames: ObserverFrame[]) => Promise<void>,
) {
  const frames: ObserverFrame[] = [];
  let bytes = 0;
  let chunk: { update: Chunk; text: string; timer: NodeJS.Timeout } | undefined;
  let saving: NodeJS.Timeout | undefined;

  function note(kind: string, payload: object): void {
    flush();
    const frame = send(kind, payload);
    frames.push(frame);
    for (bytes += bytesOf(frame); bytes > RECORD_BYTES; ) bytes -= bytesOf(frames.splice(1, 1)[0]);
    saving ??= setTimeout(saveNow, SAVE_MS).unref();
  }

  function update(update: SessionUpdate): void {
    const isChunk = update.sessionUpdate === 'agent_message_chunk' || update.sessionUpdate === 'agent_thought_chunk';
    if (!isChunk || update.content.type !== 'text') {
      note('acp_read', { method: 'session/update', params: { update } });
      return;
    }
    const { text } = update.content;
    if (chunk?.update.sessionUpdate !== update.sessionUpdate || chunk.text.length + text.length > LONGEST_TEXT) flush();
    chunk ??= { update, text: '', timer: setTimeout(flush, MERGE_MS).unref() };
    chunk.text += text;
  }

  function end(payload: object): void {
    note('session_resolved', payload);
    saveNow();
  }

  function flush(): void {
    if (!chunk) return;
    const { update, text, timer } = chunk;
    chunk = undefined;
    clearTimeout(timer);
    note('acp_read', {
      method: 'session/update',
      params: { update: { ...update, content: { type: 'text', text } } },
    });
  }

  function saveNow(): void {
    clearTimeout(saving);
    saving = undefined;
    save([...frames]).catch(() => undefined);
  }

  return { note, update, end };
}

export type TurnLog = ReturnType<typeof turnLog>;
