import type postgres from 'postgres';

/** A statement that is built and not yet sent, so that it can go in another's transaction. */
export type Statement = postgres.PendingQuery<postgres.Row[]>;

/** An array parameter of items that need no quoting, which is most of the driver's cost for arrays. */
export function plainArray(items: readonly (number | string)[]): string {
  return `{${items.join()}}`;
}
