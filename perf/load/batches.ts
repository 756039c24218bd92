import { BATCH_HEADER_BYTES, FRAME_HEADER_BYTES, writeBatchHeader, writeFrame } from '../../schema/streams.ts';

/** A writer's batch for a stream. Without `keyOf`, its frames have no key. */
export function batchOf(id: number, payloads: readonly Buffer[], keyOf = (_index: number): string => ''): Buffer {
  const header = Buffer.alloc(BATCH_HEADER_BYTES);
  writeBatchHeader(header, id, payloads.length);
  const frames = payloads.map((payload, index) => {
    const key = Buffer.from(keyOf(index));
    const frame = Buffer.alloc(FRAME_HEADER_BYTES + key.length + payload.length);
    writeFrame(frame, 0, key, payload);
    return frame;
  });
  return Buffer.concat([header, ...frames]);
}
