import { Argument, InvalidArgumentError, Option } from 'commander';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { readPubkey } from '../../../schema/keys.ts';
import { time } from '../management/params.ts';

export function hostArgument(text: string): string {
  const host = hostOfAddress(text.trim());
  if (!host) throw new InvalidArgumentError('Give a host name, such as relay.example.com.');
  return host;
}

export function keyArgument(text: string): string {
  const key = readPubkey(text);
  if (!key) throw new InvalidArgumentError('Give a public key, as 64 hex digits or an npub.');
  return key;
}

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

export const keyOperand = (): Argument => new Argument('<key>', 'in hex or as an npub').argParser(keyArgument);

export const hostOption = (): Option =>
  new Option('--host <host>', 'a host of the community').argParser(hostArgument).makeOptionMandatory();

/** A relay's address as people write it, without a password. A bare name means wss. */
export function readRelayUrl(text: string): URL | undefined {
  const url = URL.parse(text.includes('://') ? text.trim().replace(/^http/i, 'ws') : `wss://${text.trim()}`);
  return url && /^wss?:$/.test(url.protocol) && !url.username && !url.password && !url.hash ? url : undefined;
}
