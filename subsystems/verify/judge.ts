import { type Engine, readClaim } from '../../schema/signatures/claim.ts';

export const Verdict = { valid: 0, badId: 1, badSignature: 2 } as const;

/** One `Verdict` for each event's text. */
export function judge(engine: Engine, texts: readonly string[]): Uint8Array {
  const claims = texts.map(readClaim);
  const accepted = engine(claims.filter((claim) => claim !== undefined));
  let next = 0;
  return new Uint8Array(
    claims.map((claim) => {
      if (claim === undefined) return Verdict.badId;
      return accepted[next++] ? Verdict.valid : Verdict.badSignature;
    }),
  );
}
