import { Argument, InvalidArgumentError, Option } from 'commander';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { readPubkey } from '../../../schema/keys.ts';
import { time } from '../management/params.ts';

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

export const hostArgument = parser('Give a host name, such as relay.example.com.', (text) =>
  hostOfAddress(text.trim()),
);
export const keyArgument = parser('Give a public key, as 64 hex digits or an npub.', readPubkey);

const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

export function durationArgument(text: string): number {
  const [, count, unit] = /^([1-9]\d{0,7})([smhdw])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('Give a length of time, such as 90m, 12h or 7d.');
  return Number(count) * UNITS[unit];
}

/** In Unix seconds. */
export function dateArgument(text: string): number {
  if (/^\+?\d+[smhdw]$/.test(text)) return Date.now() / 1000 + durationArgument(text.replace('+', ''));
  const parsed = time.safeParse(/^\d{9,11}$/.test(text) ? Number(text) : text.replace(' ', 'T'));
  if (parsed.success) return parsed.data / 1000;
  throw new InvalidArgumentError(
    'Give 2027-03-01 (midnight UTC), 2027-03-01T17:00+01:00, Unix seconds, or a time from now such as 7d.',
  );
}

export const kindsArgument = (text: string): number[] =>
  text.split(',').map((kind) => (/^\s*\d+\s*$/.test(kind) ? Number(kind) : Number.NaN));
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** A parser for an argument that takes many values. */
export const each =
  <Value>(read: (text: string) => Value) =>
  (text: string, earlier: Value[] = []): Value[] => {
    earlier.push(read(text));
    return earlier;
  };

export const keyOperand = (): Argument => new Argument('<key>', 'in hex or as an npub').argParser(keyArgument);

export const hostOption = (): Option =>
  new Option('--host <host>', 'a host of the community').argParser(hostArgument).makeOptionMandatory();

/** A relay's address as people write it, without a password. A bare name means wss. */
export function readRelayUrl(text: string): URL | undefined {
  const url = URL.parse(text.includes('://') ? text.trim().replace(/^http/i, 'ws') : `wss://${text.trim()}`);
  return url && /^wss?:$/.test(url.protocol) && !url.username && !url.password && !url.hash ? url : undefined;
}
