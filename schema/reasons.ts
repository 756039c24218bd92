/** The machine-readable prefixes of NIP-01, NIP-42 and NIP-77. */
export const PREFIXES = [
  'auth-required',
  'blocked',
  'closed',
  'duplicate',
  'error',
  'invalid',
  'pow',
  'rate-limited',
  'restricted',
  'unsupported',
] as const;

export type Prefix = (typeof PREFIXES)[number];

/** An expected "no", with its cause. It is no `Error`, since a flood of bad input must not pay for stack traces. */
export class Refusal {
  readonly prefix: Prefix;
  readonly cause: string;

  constructor(prefix: Prefix, cause: string) {
    this.prefix = prefix;
    this.cause = cause;
  }

  /** The text of an `OK` or `CLOSED`. */
  get message(): string {
    return `${this.prefix}: ${this.cause}`;
  }
}

export const invalid = (cause: string): Refusal => new Refusal('invalid', cause);
