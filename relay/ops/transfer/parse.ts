import { isRecord, readEvent, serializeEvent } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { takesTargetsChannel } from '../../../schema/targets.ts';
import type { Signed } from '../../core/transfer/committer.ts';
import type { Line } from '../../core/transfer/lines.ts';
import { READERS } from '../../core/transfer/source.ts';

/** The other messages of a recorded conversation with a relay. */
const PASSED_OVER = new Set<unknown>(['EOSE', 'OK', 'NOTICE', 'CLOSED', 'AUTH', 'COUNT', 'REQ', 'CLOSE']);

/** Layouts of JSON that are not one value to a line. */
const LAYOUTS: [RegExp, string][] = [
  [/^\[\s*(\{|\]?$)/, 'this is a JSON array among JSON Lines; import it as a file of its own'],
  [/^\{$/, 'this is pretty-printed JSON, not one event to a line; convert the file with: jq -c .'],
  [/[}\]]\r+[{[]/, "lines end in a bare carriage return; convert the file with: tr '\\r' '\\n'"],
  [/"\}\s*\{\s*"/, 'several events share this line; convert the file with: jq -c .'],
  [/^\{.*\},$/, 'a comma follows the event, as in a JSON array'],
];
const LAYOUT_BYTES = 16 * 1024;

/** A line that is no event at all, as opposed to an event with a fault. */
export class Unreadable extends Refusal {
  constructor(bytes: Buffer, otherwise: string) {
    const text = bytes.toString('utf8', 0, LAYOUT_BYTES).trim();
    super('invalid', LAYOUTS.find(([layout]) => layout.test(text))?.[1] ?? otherwise);
  }
}

/** Any line may have one, since files get joined with `cat`. */
function withoutByteOrderMark(bytes: Buffer): Buffer {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;
}

/** `notes` are the fields that an export writes beside an event's own. */
function readSigned(
  value: unknown,
  notes: Record<string, unknown> = {},
  recordKinds: readonly number[] = [],
): Signed | Refusal {
  const event = readEvent(value);
  if (event instanceof Refusal) return event;
  const channel = typeof notes.channel === 'string' && takesTargetsChannel(event) ? notes.channel : undefined;
  const readers = READERS.find((each) => each === notes.readers);
  if (notes.readers !== undefined && !readers) return invalid(`readers must be one of ${READERS.join(', ')}`);
  const record = (notes.record === true && recordKinds.includes(event.kind)) || undefined;
  return { event, json: serializeEvent(event), channel, readers, record };
}

/** The event on a line, what is wrong with the line, or nothing if it is to be passed over. */
export function parseLine(line: Line, maxBytes: number, recordKinds?: readonly number[]): Signed | Refusal | undefined {
  if (line.broken) return new Refusal('error', line.broken);
  const bytes = withoutByteOrderMark(line.bytes);
  if (line.tooLong) return new Unreadable(bytes, `the line is longer than ${maxBytes} bytes`);
  if (bytes.every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d)) return undefined;
  const value = readJson(bytes);
  if (value instanceof Refusal) return new Unreadable(bytes, value.cause);
  if (isRecord(value)) return readSigned(value, value, recordKinds);
  if (Array.isArray(value)) {
    if (PASSED_OVER.has(value[0])) return undefined;
    if (value[0] === 'EVENT' && value.length <= 3) return readSigned(value.at(-1));
  }
  return new Unreadable(bytes, 'this is neither an event nor an EVENT message');
}
