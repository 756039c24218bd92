import { quote } from './json.ts';
import { Refusal } from './reasons.ts';

export type Tag = string[];

export interface EventTemplate {
  created_at: number;
  kind: number;
  tags: Tag[];
  content: string;
}

export interface NostrEvent extends EventTemplate {
  id: string;
  pubkey: string;
  sig: string;
}

const IS_HEX_DIGIT = Uint8Array.from({ length: 128 }, (_, code) => Number(/[0-9a-f]/.test(String.fromCharCode(code))));

/** By table, since a regular expression mispredicts a branch on every other digit. */
export function isHex(value: unknown, length: number): value is string {
  if (typeof value !== 'string' || value.length !== length) return false;
  for (let i = 0; i < length; i++) if (IS_HEX_DIGIT[value.charCodeAt(i)] !== 1) return false;
  return true;
}

/** The fields of a body that should be a `Shape`, before their types have been checked. */
export type Unchecked<Shape> = { readonly [Field in keyof Shape]?: unknown };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isKind(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) <= 65_535;
}

export function isWholeNumber(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

function isTag(value: unknown): value is Tag {
  return Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === 'string');
}

/** Checks the shape that NIP-01 gives an event. The id and signature are checked in the pool. */
export function readEvent(value: unknown): NostrEvent | Refusal {
  if (!isRecord(value)) return new Refusal('invalid', 'an event must be a JSON object');
  const { id, pubkey, sig, created_at, kind, tags, content } = value;
  if (!isHex(id, 64)) return new Refusal('invalid', 'id must be 64 lowercase hex digits');
  if (!isHex(pubkey, 64)) return new Refusal('invalid', 'pubkey must be 64 lowercase hex digits');
  if (!isHex(sig, 128)) return new Refusal('invalid', 'sig must be 128 lowercase hex digits');
  if (!isWholeNumber(created_at)) return new Refusal('invalid', 'created_at must be a whole number of seconds');
  if (!isKind(kind)) return new Refusal('invalid', 'kind must be a whole number from 0 to 65535');
  if (typeof content !== 'string') return new Refusal('invalid', 'content must be a string');
  if (!Array.isArray(tags) || !tags.every(isTag)) {
    return new Refusal('invalid', 'tags must be a list of non-empty lists of strings');
  }
  return { id, pubkey, sig, created_at, kind, tags, content };
}

/**
 * The one text form of an event: the seven fields, with the fixed-width ones first, so that the verifier can cut it
 * up without parsing. `JSON.stringify` escapes U+0000 and lone surrogates, so the text is always valid UTF-8.
 */
export function serializeEvent(event: NostrEvent): string {
  const { id, pubkey, sig, created_at, kind, tags, content } = event;
  const middle = `","created_at":${created_at},"kind":${kind},"tags":`;
  const end = `${JSON.stringify(tags)},"content":${quote(content)}}`;
  // A join gives one flat string, where a template would keep all its pieces alive until the commit.
  return ['{"id":"', id, '","pubkey":"', pubkey, '","sig":"', sig, middle, end].join('');
}

/** The first value of the first tag with this name. */
export function tagValue(event: Pick<NostrEvent, 'tags'>, name: string): string | undefined {
  return event.tags.find((tag) => tag[0] === name)?.[1];
}

/** The first value of every tag with this name. */
export function tagValues(event: Pick<NostrEvent, 'tags'>, name: string): string[] {
  return event.tags.filter((tag) => tag[0] === name && tag.length > 1).map((tag) => tag[1]);
}

export function hasTag(event: Pick<NostrEvent, 'tags'>, name: string): boolean {
  return event.tags.some((tag) => tag[0] === name);
}

export function nowSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
