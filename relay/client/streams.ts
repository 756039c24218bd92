import { hex } from '@scure/base';
import {
  BATCH_HEADER_BYTES,
  CONTRACTS,
  type Contract,
  DELIVERY_HEADER_BYTES,
  eachFrame,
  holdsFrames,
} from '../../schema/streams.ts';
import type { Client } from './client.ts';
import { Refused } from './refused.ts';
import { Batches } from './stream-batches.ts';
import { StreamSocket } from './stream-socket.ts';

export interface StreamAddress {
  /** The channel's id. */
  readonly channel: string;
  readonly name: string;
}

export interface StreamOptions {
  /** Told why the stream is not open for now, while it is being opened again. Told nothing once it is open. */
  readonly onProblem?: (problem?: Error) => void;
  /** The relay has refused it for good after it was open, or its client has closed or changed its signer. */
  readonly onEnd?: (cause: Error) => void;
}

export interface ReadStreamOptions extends StreamOptions {
  /** So many frames were meant for this reader and did not reach it. Those sent while it was away are not counted. */
  readonly onLost?: (frames: number) => void;
}

export interface StreamFrame {
  /** The key that the sender's socket authenticated as. */
  readonly sender: string;
  readonly key?: string;
  /** A view of its batch. Copy it to keep it for long. */
  readonly payload: Uint8Array;
}

export interface StreamWriter {
  /** Copies the frame into the next batch. Throws if it is too long, or the writer has ended. */
  send(payload: Uint8Array, key?: string): void;
  /**
   * Resolves when the relay has taken all that was sent. Rejects if the writer has ended, and also, once, if volatile
   * frames may have been lost on their way to the relay. The writer then goes on.
   */
  flush(): Promise<void>;
  /** Sends what waits, if it is connected, and does not wait for the relay. */
  close(): void;
}

export interface StreamReader {
  close(): void;
}

const CLOSED = 'closed: the stream was closed';
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Opens a stream for writing. It waits while the relay is away, and rejects if the relay refuses. */
export function writeStream(
  client: Client,
  { channel, name, contract }: StreamAddress & { readonly contract: Contract },
  { onProblem, onEnd }: StreamOptions = {},
): Promise<StreamWriter> {
  return new Promise((resolve, reject) => {
    if (!CONTRACTS.includes(contract)) throw new TypeError("A stream's contract is volatile or conflated.");
    const request = { type: 'write', ...checked({ channel, name }), contract } as const;
    const socket = StreamSocket.for(client, request);
    let ended: StreamOptions['onEnd'] = reject;
    const id = socket.add({
      request,
      opened(notice) {
        if (notice.type === 'writing') batches.opened(notice.max_batch_bytes);
        ended = onEnd;
        resolve(writer);
        onProblem?.();
      },
      interrupted(cause) {
        batches.interrupted(cause);
        onProblem?.(cause);
      },
      ended(cause) {
        batches.ended(cause);
        ended?.(cause);
      },
    });
    const batches = new Batches(socket, id, contract);
    const writer: StreamWriter = {
      send: (payload, key) => batches.send(payload, key),
      flush: () => batches.flush(),
      close() {
        batches.sendAll();
        batches.ended(new Refused(CLOSED));
        socket.remove(id);
      },
    };
  });
}

/** Resolves when frames will come. The conflated values come first, and again after each new connection. */
export function readStream(
  client: Client,
  address: StreamAddress,
  onFrame: (frame: StreamFrame) => void,
  { onProblem, onEnd, onLost }: ReadStreamOptions = {},
): Promise<StreamReader> {
  return new Promise((resolve, reject) => {
    const request = { type: 'read', ...checked(address) } as const;
    const socket = StreamSocket.for(client, request);
    let ended: StreamOptions['onEnd'] = reject;
    let closed = false;
    const close = (): void => {
      closed = true;
      socket.remove(id);
    };
    const id = socket.add({
      request,
      opened() {
        ended = onEnd;
        resolve({ close });
        onProblem?.();
      },
      interrupted: (cause) => onProblem?.(cause),
      ended: (cause) => ended?.(cause),
      lost: onLost,
      batch(batch, count) {
        // The relay does not look inside a volatile batch, so this is where a malformed one ends.
        if (!holdsFrames(batch, DELIVERY_HEADER_BYTES, count)) return onLost?.(count);
        const sender = hex.encode(batch.subarray(BATCH_HEADER_BYTES, DELIVERY_HEADER_BYTES));
        const { buffer, byteOffset } = batch;
        eachFrame(batch, DELIVERY_HEADER_BYTES, (keyAt, payloadAt, end) => {
          const key = keyAt === payloadAt ? undefined : decoder.decode(batch.subarray(keyAt, payloadAt));
          if (!closed)
            onFrame({ sender, key, payload: new Uint8Array(buffer, byteOffset + payloadAt, end - payloadAt) });
        });
      },
    });
  });
}

/** The relay closes a socket whose request it cannot read, and that would end the client's other streams too. */
function checked({ channel, name }: StreamAddress): StreamAddress {
  if ([channel, name].every((text) => typeof text === 'string' && text.length <= 500)) return { channel, name };
  throw new TypeError("A stream's channel is an id, and its name has 1 to 200 characters.");
}
