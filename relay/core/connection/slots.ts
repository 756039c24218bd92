import type { Message } from '../../../schema/messages.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { RateLimiter } from '../limits/rate-limiter.ts';
import type { Client } from '../query/subscription.ts';
import type { Socket, SocketHandlers } from '../transport/transport.ts';
import type { Binding } from './binding.ts';

/** What one connection has open under some verbs. Like subscriptions, each has an id and ends with the reader's access. */
export interface VerbSessions {
  receive(message: Message): Refusal | undefined;
  /** The connection calls it with the id of any message of these verbs that is refused. */
  close(id: unknown): void;
  closeAll(): void;
  /** Closes them all, and tells the client why. */
  endAll(refusal: Refusal): void;
  /** Ends those that the connection's reader may no longer have. */
  recheck(): void;
}

export interface SocketSlots {
  readonly name: string;
  /** Further verbs on a Nostr connection. `open` is called when the connection first sends one. */
  readonly verbs?: {
    readonly names: readonly string[];
    open(client: Client, limiter: RateLimiter | undefined): VerbSessions;
  };
  /** WebSockets of another protocol. `path` is matched against the request's path with its query. */
  readonly socket?: {
    readonly path: RegExp;
    accept(socket: Socket, binding: Binding, match: RegExpExecArray): SocketHandlers;
  };
}
