import type { Items } from './items.ts';
import {
  type Bound,
  END,
  FINGERPRINT_BYTES,
  ID_BYTES,
  Malformed,
  MessageWriter,
  Mode,
  NOTHING,
  readRanges,
  VERSION,
} from './wire.ts';

/** Tells the initiator of a range for which it now knows both sides' ids. */
export type Settle = (ours: Buffer, theirs: Buffer) => void;

const BUCKETS = 16;
/** Room for the most that one range can add, and for the fingerprint that ends a full message. */
const HEADROOM = 1536;

/**
 * A first message that any set answers, since none has this fingerprint. It needs no items, so both sides can list
 * theirs at the same time.
 */
export function opening(): Buffer {
  const message = new MessageWriter();
  message.add({ bound: END, mode: Mode.fingerprint, payload: Buffer.alloc(FINGERPRINT_BYTES) });
  return message.finish();
}

function split(items: Items, from: number, to: number, bound: Bound, out: MessageWriter): void {
  const count = to - from;
  if (count < 2 * BUCKETS) {
    out.add({ bound, mode: Mode.ids, payload: items.ids(from, to) });
    return;
  }
  for (let bucket = 0, start = from; bucket < BUCKETS; bucket++) {
    const end = start + Math.floor(count / BUCKETS) + (bucket < count % BUCKETS ? 1 : 0);
    const payload = items.fingerprint(start, end);
    out.add({ bound: end === to ? bound : items.boundBefore(end), mode: Mode.fingerprint, payload });
    start = end;
  }
}

/**
 * The reply to a message, in at most `mostBytes` (4,096 or more). The initiator gives `settle`, and is done when its
 * reply is the version byte alone. Throws `Malformed`.
 */
export function reconcile(items: Items, message: Buffer, mostBytes: number, settle?: Settle): Buffer {
  const out = new MessageWriter();
  if (message[0] !== VERSION) {
    // A relay answers another version with its own.
    if (!settle && message[0] >> 4 === VERSION >> 4) return out.finish();
    throw new Malformed('this is not version 1 of negentropy');
  }
  const leaveRest = (from: number): Buffer => {
    out.add({ bound: END, mode: Mode.fingerprint, payload: items.fingerprint(from, items.size) });
    return out.finish();
  };
  let from = 0;
  for (const { bound, mode, payload } of readRanges(message)) {
    const room = mostBytes - HEADROOM - out.length;
    if (room < ID_BYTES) return leaveRest(from);
    const to = items.find(bound, from);
    if (mode === Mode.ids && !settle) {
      const end = Math.min(to, from + Math.floor(room / ID_BYTES));
      out.add({ bound: end === to ? bound : items.boundBefore(end), mode, payload: items.ids(from, end) });
      if (end < to) return leaveRest(end);
    } else if (mode === Mode.fingerprint && !payload.equals(items.fingerprint(from, to))) {
      split(items, from, to, bound, out);
    } else {
      if (mode === Mode.ids) settle?.(items.ids(from, to), payload);
      out.add({ bound, mode: Mode.skip, payload: NOTHING });
    }
    if (bound.time === END.time) break;
    from = to;
  }
  return out.finish();
}
