const WORDS: Record<string, string> = {
  relay_membership_required: 'restricted: not a relay member',
  invite_invalid: 'restricted: this invite is not valid, so ask for a new one',
  invite_expired: 'restricted: this invite has expired, so ask for a new one',
  invite_exhausted: 'restricted: this invite is used up, so ask for a new one',
};

/** What the relay said no with. The message is its cause, as a sentence. */
export class Refused extends Error {
  /** The relay's own words. */
  readonly said: string;
  /** NIP-01's, such as `restricted`. */
  readonly prefix: string | undefined;
  /** If it came over HTTP. */
  readonly status: number | undefined;
  /** Only if the same request may succeed later: the least time to wait. */
  readonly retryMs: number | undefined;

  constructor(said: string, status?: number) {
    const [, prefix, cause] = /^(?:([a-z-]+): )?(?:parameter \d+: )?(.*)$/s.exec(WORDS[said] ?? said) as string[];
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}${/[.?]$/.test(cause) ? '' : '.'}`);
    this.said = said;
    this.prefix = prefix;
    this.status = status;
    const passing = prefix === 'error' || prefix === 'rate-limited' || status === 429 || (status ?? 0) >= 500;
    this.retryMs = passing ? 1000 * Number(/retry in (\d+) s$/.exec(said)?.[1] ?? 0) : undefined;
  }
}

export const UNREACHABLE: Error = new Error('The relay cannot be reached.');

/** Signers throw texts as well as errors. */
export const asError = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));
