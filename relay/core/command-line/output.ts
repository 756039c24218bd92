import { type Command, CommanderError } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';

/** `JSON.stringify` leaves these controls as they are, and some terminals obey them. */
const jsonOf = (value: unknown): string =>
  String(JSON.stringify(value)).replace(/[\x7f-\x9f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);

/** Prints a result: as JSON with `--json`, and otherwise as the text that `describe` makes of it. */
export function print<T>(command: Command, result: T, describe: (result: T) => string): void {
  console.log(command.optsWithGlobals().json ? jsonOf(result) : describe(result));
}

/** Rows in aligned columns. Control characters in users' text are shown as escapes, so they cannot steer a terminal. */
export function table(rows: readonly (readonly unknown[])[]): string {
  const visible = (cell: unknown): string =>
    String(cell ?? '').replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
  const cells = rows.map((row) => row.map(visible));
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column].length), 0));
  return cells
    .map((row) =>
      row
        .map((cell, i) => cell.padEnd(widths[i]))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Makes a table of items: a row of headings, and under each, what its function gives for every item. */
export const tableOf =
  <Item>(columns: Record<string, (item: Item) => unknown>) =>
  (items: readonly Item[]): string =>
    table([Object.keys(columns), ...items.map((item) => Object.values(columns).map((cell) => cell(item)))]);

/** A line for each field that has a value. */
export const fieldTable = (fields: object): string =>
  table(Object.entries(fields).filter(([, value]) => String(value ?? '') !== ''));

/** Gives the process its exit status. Commander has printed its own errors, and any but a `Failure` is a bug. */
export function reportFailure(error: unknown): void {
  if (error instanceof Failure) console.error(error.message);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof Failure ? error.status : error.exitCode === 0 ? EXIT.done : EXIT.usage;
}
