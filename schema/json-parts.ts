// A megabyte of JSON can take 50 ms to parse or to write. These do it in parts, and yield between them.
import { endOfString, MAX_DEPTH, NOT_JSON, nesting, readJson, TOO_DEEP } from './json.ts';
import { Refusal } from './reasons.ts';

const PART_BYTES = 16 * 1024;
const PART_ITEMS = 200;

const [QUOTE, COMMA, COLON, OPEN_ARRAY, OPEN_OBJECT] = [0x22, 0x2c, 0x3a, 0x5b, 0x7b];
const SPACE = new Set([0x20, 0x09, 0x0a, 0x0d]);

type Parts<T> = Generator<void, T | Refusal>;

interface Bounds {
  readonly partBytes: number;
  /** How many arrays and objects it may hold. Each takes up to twenty times the memory of its text. */
  readonly containers: number;
}

function trim(bytes: Buffer): Buffer {
  const from = bytes.findIndex((byte) => !SPACE.has(byte));
  return from < 0 ? bytes.subarray(0, 0) : bytes.subarray(from, bytes.findLastIndex((byte) => !SPACE.has(byte)) + 1);
}

/** Cuts what is between a container's brackets at its own commas: into runs of short members, and long ones alone. */
function* runsOf(inner: Buffer, depth: number, { partBytes, containers }: Bounds): Parts<Buffer[]> {
  const runs: Buffer[] = [];
  let [run, member, level, opened, pauseAt] = [0, 0, depth, 0, 8 * PART_BYTES];
  for (let at = 0; at <= inner.length; at++) {
    if (at > pauseAt) {
      pauseAt = at + 8 * PART_BYTES;
      yield;
    }
    const change = nesting(inner[at]);
    if (inner[at] === QUOTE) at = endOfString(inner, at);
    level += change;
    if (change > 0 && ++opened > containers)
      return new Refusal('invalid', `the JSON may hold ${containers} arrays and objects`);
    if (level > MAX_DEPTH) return TOO_DEEP;
    if (at < inner.length && (level !== depth || inner[at] !== COMMA)) continue;
    if (member > run && at - run > partBytes) {
      runs.push(inner.subarray(run, member - 1));
      run = member;
    }
    member = at + 1;
  }
  runs.push(inner.subarray(run));
  return runs;
}

/** The members in one run, as a container of their own. */
function* readRun(run: Buffer, open: number, depth: number, bounds: Bounds): Parts<object> {
  const wrap = (inside: Buffer): unknown =>
    readJson(Buffer.concat([Buffer.of(open), inside, Buffer.of(open + 2)]), Infinity);
  if (run.length <= bounds.partBytes) return wrap(run) as object;
  const member = trim(run);
  const colon = open === OPEN_OBJECT ? member.indexOf(COLON, endOfString(member, 0)) : -1;
  const value = yield* readValue(member.subarray(colon + 1), depth, bounds);
  if (value instanceof Refusal) return value;
  if (open === OPEN_ARRAY) return [value];
  const key = readJson(member.subarray(0, Math.max(0, colon)));
  return typeof key === 'string' ? { [key]: value } : NOT_JSON;
}

function* readValue(text: Buffer, depth: number, bounds: Bounds): Parts<unknown> {
  const bytes = trim(text);
  const [open] = bytes;
  if ((open !== OPEN_ARRAY && open !== OPEN_OBJECT) || bytes.at(-1) !== open + 2) return scalar(bytes);
  const runs = depth < MAX_DEPTH ? yield* runsOf(bytes.subarray(1, -1), depth + 1, bounds) : TOO_DEEP;
  if (runs instanceof Refusal) return runs;
  const whole: unknown[] | object = open === OPEN_ARRAY ? [] : {};
  for (const run of runs) {
    if (trim(run).length === 0) return runs.length === 1 ? whole : NOT_JSON;
    const part = yield* readRun(run, open, depth + 1, bounds);
    if (part instanceof Refusal) return part;
    if (Array.isArray(whole)) whole.push(...(part as unknown[]));
    // An assignment would take the key `__proto__` for the prototype.
    else Object.defineProperties(whole, Object.getOwnPropertyDescriptors(part));
    yield;
  }
  return whole;
}

/** A container that is not closed is refused unread, since parsing would fail only at its end. */
const scalar = (bytes: Buffer): unknown => (nesting(bytes[0]) === 0 ? readJson(bytes, Infinity) : NOT_JSON);

/** What `readJson` gives. Too many arrays and objects are refused before any is made. */
export function readJsonInParts(bytes: Buffer, containers: number, partBytes = PART_BYTES): Parts<unknown> {
  return readValue(bytes, 0, { partBytes, containers });
}

/** The text that `JSON.stringify` gives. Only long arrays are divided, and only those that are in no other array. */
export function* writeJsonInParts(value: unknown): Generator<string> {
  if (Array.isArray(value) && value.length > PART_ITEMS) {
    for (let at = 0; at < value.length; at += PART_ITEMS)
      yield (at === 0 ? '[' : ',') + JSON.stringify(value.slice(at, at + PART_ITEMS)).slice(1, -1);
    yield ']';
  } else if (hasLongArray(value)) {
    for (const [i, [key, inner]] of Object.entries(value)
      .filter(([, each]) => each !== undefined)
      .entries()) {
      yield `${i === 0 ? '{' : ','}${JSON.stringify(key)}:`;
      yield* writeJsonInParts(inner);
    }
    yield '}';
  } else {
    yield JSON.stringify(value);
  }
}

export function hasLongArray(value: unknown): value is object {
  if (Array.isArray(value)) return value.length > PART_ITEMS;
  return value?.constructor === Object && Object.values(value).some(hasLongArray);
}
