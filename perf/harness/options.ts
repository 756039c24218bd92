import { InvalidArgumentError } from 'commander';

export function numberIn(least: number, most: number, kind: 'whole number' | 'number'): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (value >= least && value <= most && (kind === 'number' || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${kind} from ${least} to ${most}.`);
  };
}

/** Picks from `all` by a list of names with commas between them. */
export function namesIn<Item extends { name: string }>(all: Item[]): (text: string) => Item[] {
  const known = all.map(({ name }) => name);
  return (text) => {
    const names = text.split(',');
    if (names.every((name) => known.includes(name))) return all.filter(({ name }) => names.includes(name));
    throw new InvalidArgumentError(`Choose from ${known.join(', ')}.`);
  };
}
