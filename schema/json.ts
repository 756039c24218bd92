import { Refusal } from './reasons.ts';

const MAX_DEPTH = 16;
/** Up to this size even the worst nesting parses in a fraction of a millisecond. */
const ALWAYS_CHEAP = 16_384;

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what JSON escapes.
const MAY_NEED_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;

/** What `JSON.stringify` gives for a string, four times as fast where nothing needs escaping. */
export function quote(text: string): string {
  return MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

function nestsTooDeep(bytes: Uint8Array): boolean {
  let depth = 0;
  for (let at = 0; at < bytes.length; at++) {
    // Setting bit 5 turns a square bracket into the matching brace.
    const folded = bytes[at] | 0x20;
    if (bytes[at] === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (folded === 0x7b && ++depth > MAX_DEPTH) return true;
    else if (folded === 0x7d) depth--;
  }
  return false;
}

/**
 * Parses a client's JSON, or returns a `Refusal`. A megabyte of brackets is refused before it can stall the thread.
 * Up to `uncheckedBytes` any nesting passes, which is too much for a caller that recurses.
 */
export function readJson(bytes: Buffer, uncheckedBytes = ALWAYS_CHEAP): unknown {
  if (bytes.length > uncheckedBytes && nestsTooDeep(bytes))
    return new Refusal('invalid', 'the JSON is nested too deep');
  const text = bytes.toString();
  // Each bad byte has become U+FFFD, and looking for that is free in a string of one-byte characters.
  if (text.includes('\ufffd') && !bytes.equals(Buffer.from(text)))
    return new Refusal('invalid', 'the text is not UTF-8');
  try {
    return JSON.parse(text);
  } catch {
    return new Refusal('invalid', `the text ${text[0] === '\ufeff' ? 'has a byte order mark' : 'is not valid JSON'}`);
  }
}
