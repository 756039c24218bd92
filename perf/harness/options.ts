import { availableParallelism, cpus } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { AUTHORS, MAX_EVENTS } from '../load/dataset.ts';
import { GOAL_EVENTS } from './result.ts';
import { stopOnSignal } from './stop.ts';

export const MACHINE = `${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), Node ${process.version}`;

/** The command line of the package's script with this name. */
export function benchmark(script: string, description: string): Command {
  stopOnSignal();
  const exit = ({ exitCode }: { exitCode: number }): never => process.exit(exitCode === 0 ? 0 : 2);
  return new Command(`npm run ${script} --`).description(description).exitOverride(exit);
}

export const eventsOption = (count = GOAL_EVENTS): Option =>
  new Option('--events <count>', 'the size of the data set')
    .argParser(numberIn(AUTHORS, MAX_EVENTS, 'whole number'))
    .default(count);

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
