import { Argument, InvalidArgumentError, Option } from 'commander';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { time } from '../management/params.ts';
import { durationArgument, keyArgument, parser } from './parsers.ts';

export * from './parsers.ts';

export const hostArgument = parser('Give a host name, such as relay.example.com.', (text) =>
  hostOfAddress(text.trim()),
);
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
export const keyOperand = (): Argument => new Argument('<key>', 'in hex or as an npub').argParser(keyArgument);

export const hostOption = (): Option =>
  new Option('--host <host>', 'a host of the community').argParser(hostArgument).makeOptionMandatory();
