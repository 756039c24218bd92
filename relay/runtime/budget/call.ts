import type { Payer } from '../../../schema/budget.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import { Holder } from './holder.ts';

/** A request's objects, its streams' buffers and its socket. */
export const CALL_BYTES = 96 * 1024;

/** The holder of an HTTP call until its answer has been sent, or of other work that a signal stops. */
export class CallHolder extends Holder implements Payer {
  /** Aborts when the client leaves, and with a refusal when the call is evicted. */
  readonly signal: AbortSignal;
  readonly #stop = new AbortController();
  readonly #refuse: ((refusal: Refusal) => void) | undefined;
  #sending = 0;

  /** `refuse` answers the call with a refusal, or cuts it if its answer has begun. */
  constructor({ budget, community }: Holder, client: string, left: AbortSignal, refuse?: (refusal: Refusal) => void) {
    super(budget, community, client);
    this.signal = this.#stop.signal;
    this.#refuse = refuse;
    if (left.aborted) this.#stop.abort(left.reason);
    else left.addEventListener('abort', () => this.#stop.abort(left.reason));
  }

  get mostBytes(): number {
    return this.budget.memory.most;
  }

  override get cancelled(): boolean {
    return this.signal.aborted;
  }

  override evict(refusal: Refusal): void {
    this.close();
    this.#refuse?.(refusal);
    this.#stop.abort(refusal);
  }

  sending(bytes: number): void {
    // Once as it was made, and once in the socket.
    this.hold(2 * (bytes - this.#sending));
    this.#sending = bytes;
  }

  ended(): void {
    this.close();
  }
}
