import { readEvent } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { bodyJson } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { LiveEvent, Span } from '../fanout/live-event.ts';

/** A batch of events on the bus. Its sender has verified them, and their bodies go out to clients as they are. */
export interface Envelope {
  /** Names the batch, which may be sent on two topics. */
  readonly batch: string;
  /** The sender's epoch. A receiver reaches it before it delivers. */
  readonly epoch: number;
  /** Only if these are all the events of that stretch of the log. */
  readonly span: Span | undefined;
  readonly events: readonly LiveEvent[];
  /** The numbers of the events that the span removed. Each is written as an event of no size. */
  readonly removed?: readonly number[];
}

/** A pod passes over a version that it does not know, and finds the stored events in the log. */
const VERSION = 1;
const NEWLINE = 0x0a;
const BODY_END = 0x5d;

/** The version byte, one line of JSON `[batch, epoch, previous, head, seq, audience, size, ...]`, then the bodies. */
export function sealEnvelope({ batch, epoch, span, events, removed = [] }: Envelope): Uint8Array[] {
  const index = events.flatMap(({ seq, audience, body }) => [seq, audience, body.length]);
  for (const seq of removed) index.push(seq, 0, 0);
  const header = JSON.stringify([batch, epoch, span?.previous ?? -1, span?.head ?? -1, ...index]);
  return [Buffer.from(`${String.fromCharCode(VERSION)}${header}\n`), ...events.map(({ body }) => body)];
}

export function openEnvelope(bytes: Buffer): Envelope | undefined {
  const end = bytes.indexOf(NEWLINE);
  const header = bytes[0] === VERSION && end > 0 ? readJson(bytes.subarray(1, end)) : undefined;
  if (!Array.isArray(header) || header.length < 4 || header.length % 3 !== 1) return undefined;
  const [batch, ...numbers] = header as [unknown, ...number[]];
  if (typeof batch !== 'string' || !numbers.every(Number.isSafeInteger)) return undefined;
  const [epoch, previous, head] = numbers;
  const events: LiveEvent[] = [];
  const removed: number[] = [];
  let at = end + 1;
  for (let i = 3; i < numbers.length; i += 3) {
    const [seq, audience, size] = numbers.slice(i, i + 3);
    if (size === 0) {
      removed.push(seq);
      continue;
    }
    if (size < 1 || bytes[at + size - 1] !== BODY_END) return undefined;
    const body = bytes.subarray(at, at + size);
    const event = readEvent(readJson(bodyJson(body)));
    if (event instanceof Refusal) return undefined;
    events.push({ event, seq, audience, body });
    at += size;
  }
  if (at !== bytes.length) return undefined;
  const envelope = { batch, epoch, span: head < 0 ? undefined : { previous, head }, events };
  return removed.length > 0 ? { ...envelope, removed } : envelope;
}
