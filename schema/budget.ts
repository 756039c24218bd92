import type { Refusal } from './reasons.ts';

/** Whoever a subsystem's work is charged to, in the pod's budget. */
export interface Payer {
  /** Aborts when the client leaves, and with a refusal when the budget evicts it. */
  readonly signal: AbortSignal;
  /** The most memory that it could get from an idle pod. */
  readonly mostBytes: number;
  /** Charges memory that cannot be refused, or with a negative number, frees it. */
  hold(bytes: number): void;
  /** Charges memory, or says why not. */
  reserve(bytes: number): Refusal | undefined;
  /** Runs a step on the socket thread, now or in the payer's turn. */
  run<T>(work: () => T, expectedMs?: number): T | Promise<Awaited<T>>;
}
