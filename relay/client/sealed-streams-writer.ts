// A sealed stream's writer. One loop does its work, in this order:
//
//   members   when they may have changed, it asks who they are and gives out keys. Frames wait meanwhile.
//   frames    it seals those that wait, and hands them to the plain writer.
import { Kind } from '../../schema/kinds.ts';
import {
  BATCH_HEADER_BYTES,
  type Contract,
  FRAME_HEADER_BYTES,
  MOST_BATCH_BYTES,
  MOST_KEY_BYTES,
  MOST_VALUES,
  VALUE_MS,
} from '../../schema/streams.ts';
import type { Client } from './client.ts';
import { asError, Refused } from './refused.ts';
import { retrying } from './retry.ts';
import { FRAME_COST, SEAL_BYTES, seal } from './sealed-streams-format.ts';
import { keyIssuer, type OwnGeneration } from './sealed-streams-keys.ts';
import { type StreamAddress, type StreamOptions, type StreamWriter, writeStream } from './streams.ts';

export interface SealedWriterOptions extends StreamOptions {
  /** The relay says who the members are. With this, only those of them that it accepts get keys. */
  readonly trusts?: (member: string) => boolean;
}

export interface SealedWriter extends StreamWriter {
  /** Asks who the members are now. Frames that are sent after the call are sealed for those alone. */
  refresh(): Promise<void>;
  /** Drops the frames that are not yet sealed, so `flush` first. */
  close(): void;
}

interface Frame {
  readonly payload: Uint8Array<ArrayBuffer>;
  readonly key?: string;
  readonly at: number;
}

/** A notice of a change can be missed, so no frame is sealed for a list of members that is older than this. */
const MEMBERS_MS = 30_000;
/** Of volatile frames that wait to be sealed, each with its `FRAME_COST`. */
const MOST_WAITING_BYTES = 16 * 1024 * 1024;
const TOO_MANY = 'error: frames were dropped, since too many waited to be sealed';
const encoder = new TextEncoder();

/** Like `writeStream`, but only the channel's members can open the frames. It resolves once they have the key. */
export async function writeSealedStream(
  client: Client,
  address: StreamAddress & { readonly contract: Contract },
  { trusts = (): boolean => true, onProblem, onEnd }: SealedWriterOptions = {},
): Promise<SealedWriter> {
  const { channel, name, contract } = address;
  const sender = await client.requireSigner().getPublicKey();
  const ending = new AbortController();
  const retry = { signal: ending.signal, onRetry: onProblem };
  const issuer = keyIssuer(client, channel, retry);
  /** By key if the stream is conflated, and otherwise by number. */
  const waiting = new Map<string | number, Frame>();
  /** The conflated values, to seal again in a new generation. */
  const values = new Map<string, Frame>();
  const waiters: (() => void)[] = [];
  let generation: OwnGeneration | undefined;
  let [listedAt, changed, waitingBytes, serial, opened] = [0, true, 0, 0, false];
  let working = false;
  let lost: Error | undefined;
  let unsubscribe: (() => void) | undefined;
  const plain = await writeStream(client, address, { onProblem, onEnd: end });

  function end(cause: Error, tell = opened): void {
    if (ending.signal.aborted) return;
    ending.abort(cause);
    unsubscribe?.();
    plain.close();
    for (const wake of waiters.splice(0)) wake();
    if (tell) onEnd?.(cause);
  }

  async function rekey(): Promise<OwnGeneration> {
    changed = false;
    const listed = await retrying(() => client.manage('listmembers', channel), retry);
    // Giving out the keys may wait through an outage, and the list grows old meanwhile.
    listedAt = Date.now();
    const members = new Set(listed.map(({ pubkey }) => pubkey));
    // The other side of a shared channel is listed as a guest, but its key is a relay's.
    if (listed.some(({ role }) => role === 'guest')) {
      const { peers } = await retrying(() => client.manage('getsharedchannel', channel), retry);
      for (const { pubkey } of peers) if (pubkey) members.delete(pubkey);
    }
    const next = await issuer.generationFor(new Set([...members].filter((key) => trusts(key))));
    if (next !== generation)
      for (const [key, frame] of values) if (Date.now() - frame.at < VALUE_MS) waiting.set(key, frame);
    return next;
  }

  async function sealAll(own: OwnGeneration): Promise<void> {
    const sealed = [...waiting.values()].map(async ({ payload, key }) => {
      own.bytes += payload.length;
      const header = { contract, generation: own.id, counter: own.frames++ };
      return [await seal(own.key, header, { channel, name, sender, key }, payload), key] as const;
    });
    const told = waiters.splice(0);
    waiting.clear();
    waitingBytes = 0;
    for (const [frame, key] of await Promise.all(sealed)) {
      try {
        plain.send(frame, key);
      } catch (error) {
        lost = asError(error);
      }
    }
    for (const wake of told) wake();
  }

  async function work(): Promise<void> {
    if (working) return;
    working = true;
    try {
      // What is sent in this turn goes together.
      await undefined;
      while (!ending.signal.aborted && (changed || waiting.size > 0 || waiters.length > 0)) {
        if (!generation || changed || issuer.isWorn(generation) || Date.now() - listedAt > MEMBERS_MS)
          generation = await rekey();
        else await sealAll(generation);
      }
    } catch (error) {
      end(asError(error));
    }
    working = false;
  }

  function membersChanged(): void {
    changed = true;
    void work();
  }

  /** Resolves when all that waits now has been sealed. */
  async function handedOn(): Promise<void> {
    ending.signal.throwIfAborted();
    void work();
    await new Promise<void>((resolve) => waiters.push(resolve));
    ending.signal.throwIfAborted();
  }

  // A large channel's signed list is partial and may not change, but each member who comes or goes has a notice.
  const lists = { kinds: [Kind.groupMembers], '#d': [channel], limit: 0 };
  const notices = { kinds: [Kind.putUser, Kind.removeUser], '#h': [channel], limit: 0 };
  unsubscribe = client.subscribe([lists, notices], { event: membersChanged, ended: membersChanged });
  await handedOn();
  opened = true;

  return {
    send(payload, key) {
      ending.signal.throwIfAborted();
      if (!(payload instanceof Uint8Array)) throw new TypeError('A payload is a Uint8Array.');
      const keyBytes = encoder.encode(key).length;
      const room = MOST_BATCH_BYTES - BATCH_HEADER_BYTES - FRAME_HEADER_BYTES - SEAL_BYTES - keyBytes;
      if (keyBytes > MOST_KEY_BYTES) throw new RangeError(`A frame's key may be ${MOST_KEY_BYTES} bytes long.`);
      if (payload.length > room) throw new RangeError(`This frame's payload may be ${room} bytes long.`);
      const frame = { payload: new Uint8Array(payload), key, at: Date.now() };
      if (contract === 'conflated') {
        values.delete(key ?? '');
        for (const slots of [values, waiting]) slots.set(key ?? '', frame);
        if (values.size > MOST_VALUES) {
          const [oldest] = values.keys();
          values.delete(oldest);
          if (waiting.delete(oldest)) lost ??= new Refused(TOO_MANY);
        }
      } else if (waitingBytes < MOST_WAITING_BYTES) {
        waitingBytes += FRAME_COST + payload.length;
        waiting.set(serial++, frame);
      } else {
        lost ??= new Refused(TOO_MANY);
      }
      void work();
    },
    async flush() {
      await handedOn();
      await plain.flush();
      const cause = lost;
      lost = undefined;
      if (cause) throw cause;
    },
    refresh() {
      changed = true;
      return handedOn();
    },
    close: () => end(new Refused('closed: the stream was closed'), false),
  };
}
