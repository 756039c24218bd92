import type { Readable } from 'node:stream';
import type { CallHolder } from '../../runtime/budget/call.ts';
import { jsonResponse } from '../transport/responses.ts';

const CHUNK_BYTES = 256;

/**
 * The whole body, or nothing as soon as it proves longer than `most` bytes. It is charged to the call for as long as
 * that lasts, and throws the cause if there is no room for it or the call is evicted meanwhile.
 */
export async function readBody(request: Request, most: number, holder: CallHolder): Promise<Buffer | undefined> {
  const declared = Number(request.headers.get('content-length')) || 0;
  if (declared > most) return undefined;
  // In advance, since hundreds that were begun and then evicted would fill the pod with their garbage.
  const refusal = holder.reserve(declared);
  if (refusal) throw refusal;
  const chunks: Uint8Array[] = [];
  // A client that has stalled may never send the chunk that would end the loop.
  holder.signal.addEventListener('abort', () => holder.closed && chunks.splice(0));
  let size = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    if (size > most) return undefined;
    if (holder.closed) break;
    chunks.push(chunk);
    holder.hold((size > declared ? chunk.length : 0) + CHUNK_BYTES);
    await holder.received(chunk.length, size);
  }
  if (holder.closed) throw holder.signal.reason;
  return Buffer.concat(chunks.splice(0));
}

/**
 * A response body that destroys its source when it is cancelled, even unread. Node 20's `Readable.toWeb` throws outside
 * any promise if it is cancelled while it flows, which ends the process.
 */
export function bodyOf(source: Readable): ReadableStream<Uint8Array> {
  const chunks = source[Symbol.asyncIterator]();
  return new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: () => void source.destroy(),
    },
    { highWaterMark: 0 },
  );
}

export const uncachedJson = (value: unknown, status = 200): Response =>
  jsonResponse(value, status, { 'cache-control': 'no-store' });
