import { z } from 'zod';
import { readJson } from '../../../schema/json.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { CONTRACTS, DELIVERY_HEADER_BYTES, type StreamRequest, writeBatchHeader } from '../../../schema/streams.ts';

const LONGEST_TEXT = 8192;

const id = z.uint32();
const stream = { id, channel: z.string(), name: z.string() };
const request = z.discriminatedUnion('type', [
  z.object({ type: z.literal('auth'), event: z.unknown() }),
  z.object({ type: z.literal('write'), ...stream, contract: z.enum(CONTRACTS) }),
  z.object({ type: z.literal('read'), ...stream }),
  z.object({ type: z.literal(['close', 'ping']), id }),
]);

export function readRequest(bytes: Buffer): StreamRequest | { type: 'auth'; event: unknown } | Refusal {
  if (bytes.length > LONGEST_TEXT) return invalid(`a text message has at most ${LONGEST_TEXT} bytes`);
  const json = readJson(bytes);
  if (json instanceof Refusal) return json;
  const { data, error } = request.safeParse(json);
  const field = error?.issues[0].path[0];
  return data ?? invalid(field ? `the message's ${String(field)} is wrong` : 'a text message is a JSON object');
}

/** Half of a surrogate pair would not survive the bus's UTF-8, and two names would share a topic. */
export function checkName(name: string): Refusal | undefined {
  return /^[^\p{Cc}\p{Cs}]{1,200}$/u.test(name)
    ? undefined
    : invalid("a stream's name has 1 to 200 characters, and no control character");
}

/**
 * A batch for readers, with room for its frames. It is outside Node's pool, where a short one that waits for a slow
 * reader would keep a whole slab alive.
 */
export function newDelivery(stream: number, sender: string, count: number, frameBytes: number): Buffer {
  const batch = Buffer.allocUnsafeSlow(DELIVERY_HEADER_BYTES + frameBytes);
  writeBatchHeader(batch, stream, count);
  batch.write(sender, DELIVERY_HEADER_BYTES - 32, 'hex');
  return batch;
}

export const senderOf = (delivery: Buffer): string =>
  delivery.toString('hex', DELIVERY_HEADER_BYTES - 32, DELIVERY_HEADER_BYTES);
