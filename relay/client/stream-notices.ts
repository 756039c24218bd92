import type { StreamNotice } from '../../schema/streams.ts';

const isText = (value: unknown): boolean => typeof value === 'string';
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

const FIELDS: Record<StreamNotice['type'], Record<string, (value: unknown) => boolean>> = {
  challenge: { challenge: isText },
  ready: {},
  writing: { id: isCount, max_batch_bytes: isCount },
  reading: { id: isCount, stream: isCount },
  lost: { id: isCount, frames: isCount },
  closed: { id: isCount, message: isText },
  pong: { id: isCount },
  error: { message: isText },
};

/** Nothing for any other text: a later relay may say more, and a plain Nostr relay answers at any path. */
export function readNotice(text: string): StreamNotice | undefined {
  try {
    const notice = JSON.parse(text);
    if (!isText(notice?.type) || !Object.hasOwn(FIELDS, notice.type)) return undefined;
    const fields = Object.entries(FIELDS[notice.type as StreamNotice['type']]);
    return fields.every(([name, isSound]) => isSound(notice[name])) ? notice : undefined;
  } catch {
    return undefined;
  }
}
