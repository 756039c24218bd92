import fc from 'fast-check';
import type { z } from 'zod';

/** Values for parameters, in groups. A parameter gets the first group in which its type accepts anything. */
export type Pool = unknown[][];

const MOST_COMBINATIONS = 200;
/** An object has many fields to combine. */
const MOST_FOR_A_FIELD = 6;

/** Leaves out each row that sets no two values side by side for the first time. */
function withNewPairs(rows: number[][]): number[][] {
  const seen = new Set<string>();
  return rows.filter((row) => {
    const before = seen.size;
    for (const [i, first] of row.entries())
      for (let j = i; j < row.length; j++) seen.add(`${i} ${first} ${j} ${row[j]}`);
    return seen.size > before;
  });
}

/** Every way to take one from each list, or of too many, the first and the pairs of values in a seeded sample. */
export function combinations<T>(lists: T[][]): T[][] {
  const count = lists.reduce((product, list) => product * list.length, 1);
  if (count <= MOST_COMBINATIONS || lists.length === 1)
    return lists.reduce<T[][]>((made, list) => made.flatMap((start) => list.map((each) => [...start, each])), [[]]);
  const any = fc.tuple(...lists.map((list) => fc.nat(list.length - 1)));
  const rows = [lists.map(() => 0), ...fc.sample(any, { numRuns: MOST_COMBINATIONS, seed: 1, unbiased: true })];
  return withNewPairs(rows).map((row) => row.map((at, i) => lists[i][at]));
}

function candidates(type, pool: Pool): unknown[] {
  const { def } = type;
  switch (def.type) {
    case 'tuple':
      return combinations(def.items.map((item) => valuesOf(item, pool)));
    case 'object': {
      const fields = Object.entries<z.ZodType>(def.shape).map(([name, field]) =>
        valuesOf(field, pool)
          .slice(0, MOST_FOR_A_FIELD)
          .map((value) => [name, value]),
      );
      return combinations(fields).map((entries) =>
        Object.fromEntries(entries.filter(([, value]) => value !== undefined)),
      );
    }
    case 'optional':
    case 'default':
    case 'prefault':
    case 'nullable':
      return [undefined, ...valuesOf(def.innerType, pool).filter((value) => value !== undefined)];
    case 'union':
      return def.options.flatMap((option) => valuesOf(option, pool));
    case 'array':
      return [[], ...valuesOf(def.element, pool).map((value) => [value])];
    case 'enum':
      return type.options;
    case 'literal':
      return def.values;
    default:
      return pool.find((group) => group.some((value) => type.safeParse(value).success)) ?? [];
  }
}

/** Values that pass a type's validation, made of the pool's. */
export function valuesOf(type: z.ZodType, pool: Pool): unknown[] {
  return candidates(type, pool).filter((value) => type.safeParse(value).success);
}
