import type { BodyList } from '../../../schema/body-list.ts';

/** The `EVENT` messages of some bodies of a list, from `from` up to `to`, and perhaps one message after them. */
export interface EventRun {
  readonly head: Uint8Array;
  readonly bodies: BodyList;
  readonly from: number;
  readonly to: number;
  readonly last: string | undefined;
}

/**
 * Text messages for one write. A string is a whole message. Bytes come in pairs, a head and then a body, which make
 * one message together: an event's bytes are shared by every recipient, and only the head names the subscription.
 * A body is known by its identity, so its bytes must not change while a socket that compresses may be given it again.
 */
export type Frames = (string | Uint8Array)[];

/** RFC 6455, section 7.4.1. */
export const CloseCode = {
  normal: 1000,
  goingAway: 1001,
  invalidData: 1007,
  policyViolation: 1008,
  tooBig: 1009,
  internalError: 1011,
} as const;

/** One WebSocket. Every method is safe to call after it has closed. */
export interface Socket {
  /** Whether events that are written now are compressed, which takes far longer than copying them. */
  readonly compresses: boolean;
  /**
   * Sends the messages in order, in as few system calls as it can. Never drops one: the caller bounds `buffered`.
   * The list and its bytes are the caller's again on return. Call it from `setImmediate`: while uWebSockets.js
   * delivers one socket's message, and in the microtasks after it, a write to another costs a system call a message.
   */
  write(frames: Frames): void;
  /** The same for one long message. It says true if it keeps `body` itself and no copy, until `buffered` is zero. */
  writeLong(head: Uint8Array, body: Uint8Array): boolean;
  /** Like `write`, with nothing built for each event where the transport allows that. It compresses none. */
  writeRun(run: EventRun): void;
  /** Like `write`, for whole binary messages. */
  writeBinary(messages: readonly Uint8Array[]): void;
  /** Bytes that were written and that the kernel has not yet taken. */
  buffered(): number;
  /** Stops reading, or goes on. uWebSockets.js cannot, so messages may still come. */
  pause(paused: boolean): void;
  /** Sends a close frame after what was written, and cuts the connection if the peer has not left 5 s later. */
  close(code: number, reason: string): void;
  /** Cuts the connection at once. */
  terminate(): void;
  /** Sends a ping, or cuts the connection if the last three have had no pong. */
  ping(): void;
}

/** What the relay does with one WebSocket. Calls never overlap, and none follows `closed`. */
export interface SocketHandlers {
  /** `data` is valid UTF-8 if the frame was text, and is only valid until this returns. */
  message(data: Buffer, binary: boolean): void;
  /** This much has been read of a message that is not whole yet. uWebSockets.js does not tell. */
  arriving?(bytes: number): void;
  /** Runs the inflating of a compressed message, now or in the client's turn. uWebSockets.js does not ask. */
  inTurn?(inflate: () => void): void;
  /** `buffered` has fallen. Called at least once when it returns to zero. */
  drain(): void;
  closed(): void;
}

export interface Accept {
  (socket: Socket): SocketHandlers;
  /** Declines `permessage-deflate`, for a socket whose messages are opaque bytes. */
  readonly uncompressed?: boolean;
}

export interface RequestHead {
  /** The path with its query. */
  readonly target: string;
  /** The address at the other end of the TCP connection, with IPv4-mapped addresses given as IPv4. */
  readonly remoteAddress: string;
  /** By lowercase name. Repeated headers are joined with ", ". */
  header(name: string): string | undefined;
}

/** One HTTP request, until its answer has been sent or its client has left. */
export interface HttpCall extends RequestHead {
  /** The handler may set it. */
  watcher?: {
    /** A chunk of the answer, which is kept until the client has taken it. */
    sending(bytes: number): void;
    ended(): void;
  };
  /** Cuts the connection at once. */
  cut(): void;
}

export interface Handlers {
  /** Lets a call wait before its `Request` is made, on a transport that can leave its body unread meanwhile. */
  inTurn?(call: HttpCall, setUp: () => void): void;
  /** Answers plain HTTP. Both bodies stream with backpressure, and `request.signal` aborts if the client leaves. */
  fetch(request: Request, call: HttpCall): Promise<Response>;
  /**
   * Refuses a WebSocket with a response, or accepts it with a function that may write to the socket at once.
   * That function is never called if the client has left by then.
   */
  upgrade(head: RequestHead): Promise<Response | Accept>;
  /** Hears of a handler or a response body that failed. The client gets 500, or is cut if its answer had begun. */
  failed?(error: unknown): void;
}

export interface ListenOptions {
  readonly bind: string;
  /** 0 picks a free port. */
  readonly port: number;
  /** The other workers of this `node:cluster` listen on it too. */
  readonly sharedPort?: boolean;
  /**
   * A longer message closes its connection with 1009. One of more than twice this length is never read whole, and
   * uWebSockets.js cuts its connection with no close frame.
   */
  readonly maxMessageBytes: number;
  /** Accepts `permessage-deflate`. `maxMessageBytes` then bounds what a message expands to. */
  readonly compression?: boolean;
}

export interface Listener {
  readonly port: number;
  /** Stops accepting connections. Open ones go on. */
  stopAccepting(): void;
  /** Cuts every connection that is left. */
  close(): Promise<void>;
}

export interface Transport {
  /** For the start-up line: the library and its build. */
  readonly name: string;
  /** Rejects with a `Failure` if the address cannot be had. A port is never shared by accident. */
  listen(options: ListenOptions, handlers: Handlers): Promise<Listener>;
}
