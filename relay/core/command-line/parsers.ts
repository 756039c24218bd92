// What defines a command without any of the relay's schemas, so that the client commands can load them quickly.
import { type Command, InvalidArgumentError } from 'commander';
import { readPubkey } from '../../../schema/keys.ts';

export const subcommand = (parent: Command, usage: string, description: string): Command =>
  parent.command(usage).description(description);

/** A parser for commander. If `read` makes nothing of the text, the user is shown `hint`. */
export function parser<Value>(
  hint: string,
  read: (text: string) => Value | false | undefined,
): (text: string) => Value {
  return (text) => {
    const value = read(text);
    if (value === undefined || value === false) throw new InvalidArgumentError(hint);
    return value;
  };
}

export const matching = (pattern: RegExp, hint: string) => parser(hint, (text) => pattern.test(text) && text);

export const wholeNumber = (least: number, most: number, hint = `Give a whole number from ${least} to ${most}.`) =>
  parser(hint, (text) => /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most && Number(text));

export const keyArgument = parser('Give a public key, as 64 hex digits or an npub.', readPubkey);

const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

export function durationArgument(text: string): number {
  const [, count, unit] = /^([1-9]\d{0,7})([smhdw])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('Give a length of time, such as 90m, 12h or 7d.');
  return Number(count) * UNITS[unit];
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** A parser for an argument that takes many values. */
export const each =
  <Value>(read: (text: string) => Value) =>
  (text: string, earlier: Value[] = []): Value[] => {
    earlier.push(read(text));
    return earlier;
  };

/** A relay's address as people write it, without a password. A bare name means wss. */
export function readRelayUrl(text: string): URL | undefined {
  const url = URL.parse(text.includes('://') ? text.trim().replace(/^http/i, 'ws') : `wss://${text.trim()}`);
  return url && /^wss?:$/.test(url.protocol) && !url.username && !url.password && !url.hash ? url : undefined;
}
