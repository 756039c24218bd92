/** What a voucher says of one key, for `can` and `why`. */
export interface Vouching {
  readonly allowed: boolean;
  readonly reason: string;
  /** The keys that lead to it, from a member on. */
  readonly path?: readonly string[];
}

/**
 * A feature's word, for one curated community, that a key may post without a grant. That is all that it gives: see
 * `checkPost`. It is no rule, so every rule still applies to the event.
 */
export interface Voucher {
  /** On the write path. It says no while it does not know yet. */
  vouchesFor(key: string): boolean;
  /** Resolves once it knows all that follows from the view's epoch. A refused client waits for this. */
  catchUp(): Promise<void> | undefined;
  /** From fresh data. It gives nothing while it is turned off, and only what every reader of the community may know. */
  explain(key: string): Promise<Vouching | undefined>;
}

/** Gives nothing if there is nothing to wait for. */
export function catchUp(vouchers: readonly Voucher[]): Promise<unknown> | undefined {
  const behind = vouchers.flatMap((each) => each.catchUp() ?? []);
  return behind.length > 0 ? Promise.all(behind) : undefined;
}
