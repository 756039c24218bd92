import { Refusal } from './reasons.ts';

export const MAX_DEPTH = 16;
/** Up to this size even the worst nesting parses in a fraction of a millisecond. */
const ALWAYS_CHEAP = 16_384;

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what JSON escapes.
const MAY_NEED_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;

/** What `JSON.stringify` gives for a string, four times as fast where nothing needs escaping. */
export function quote(text: string): string {
  return MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

export const TOO_DEEP = new Refusal('invalid', 'the JSON is nested too deep');
export const NOT_JSON = new Refusal('invalid', 'the text is not valid JSON');

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** Where the string that opens at `from` closes, or else the end of the bytes. */
export function endOfString(bytes: Uint8Array, from: number): number {
  let at = from + 1;
  for (; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
  return at;
}

/** 1 for a bracket or brace that opens, and -1 for one that closes. */
export function nesting(byte: number): number {
  // Setting bit 5 turns a square bracket into the matching brace.
  const folded = byte | 0x20;
  return folded === 0x7b ? 1 : folded === 0x7d ? -1 : 0;
}

function nestsTooDeep(bytes: Uint8Array): boolean {
  let depth = 0;
  for (let at = 0; at < bytes.length && depth <= MAX_DEPTH; at++) {
    if (bytes[at] === QUOTE) at = endOfString(bytes, at);
    else depth += nesting(bytes[at]);
  }
  return depth > MAX_DEPTH;
}

/**
 * Parses a client's JSON, or returns a `Refusal`. A megabyte of brackets is refused before it can stall the thread.
 * Up to `uncheckedBytes` any nesting passes, which is too much for a caller that recurses.
 */
export function readJson(bytes: Buffer, uncheckedBytes = ALWAYS_CHEAP): unknown {
  if (bytes.length > uncheckedBytes && nestsTooDeep(bytes)) return TOO_DEEP;
  const text = bytes.toString();
  // Each bad byte has become U+FFFD, and looking for that is free in a string of one-byte characters.
  if (text.includes('\ufffd') && !bytes.equals(Buffer.from(text)))
    return new Refusal('invalid', 'the text is not UTF-8');
  try {
    return JSON.parse(text);
  } catch {
    return text[0] === '\ufeff' ? new Refusal('invalid', 'the text has a byte order mark') : NOT_JSON;
  }
}
