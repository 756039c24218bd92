import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { fuzz, junk, mutatedJson, plainJson, spoilt, text } from '../../relay/test/properties/fuzz.ts';
import { isAudioFrame, readHandshake } from './protocol.ts';
import { Room } from './room.ts';

const auth = fc.record(
  {
    type: fc.constant('auth'),
    event: junk,
    parent_channel_id: fc.option(text),
    protocol_version: fc.option(fc.nat(3)),
  },
  { requiredKeys: ['type', 'event'] },
);

function plainHandshake(message) {
  if (message?.type === 'leave') return { type: 'leave' };
  const { type, event, parent_channel_id, protocol_version } = message ?? {};
  const sound = typeof (parent_channel_id ?? '') === 'string' && Number.isSafeInteger(protocol_version ?? 1);
  return type === 'auth' && sound ? { type, event, parent_channel_id, protocol_version } : undefined;
}

fuzz(
  "a huddle's text message is one of the two that the protocol has, or nothing",
  { runs: 300, outcomes: ['auth', 'leave', 'nothing'] },
  mutatedJson(spoilt(fc.oneof(auth, fc.constant({ type: 'leave' })))),
  (bytes) => {
    const [read, plain] = [readHandshake(bytes), bytes.length > 8192 ? undefined : plainHandshake(plainJson(bytes))];
    // Without an event, it is refused either here or as an event.
    if (plain?.type !== 'auth' || plain.event !== undefined) expect(read).toEqual(plain);
    return read?.type ?? 'nothing';
  },
);

const frames = fc
  .tuple(fc.uint8Array({ minLength: 8, maxLength: 8 }), fc.oneof(fc.nat(12), fc.integer({ min: 4090, max: 4100 })))
  .map(([header, length]) => Buffer.alloc(length, header));

fuzz(
  "an audio frame is dropped only for its length, and with any header it is heard unchanged behind its speaker's index",
  { runs: 200, outcomes: ['heard', 'dropped'] },
  fc.tuple(frames, fc.constantFrom(1, 2), fc.nat(254)),
  async ([frame, version, index]) => {
    const opusBytes = frame.length - (version === 2 ? 8 : 0);
    expect(isAudioFrame(frame, version)).toBe(opusBytes > 0 && frame.length <= 4096);
    if (!isAudioFrame(frame, version)) return 'dropped';
    const [speaker, listener] = [index, 255].map((index, id) => ({ id, index, pubkey: '', version }));
    const room = new Room();
    const heard: Uint8Array[] = [];
    room.attach(listener, { control() {}, audio: (some) => heard.push(...some) });
    room.update([speaker, listener]);
    room.speak(speaker, frame);
    await setImmediate();
    expect(heard.map((each) => Buffer.concat([Buffer.of(index), frame]).equals(each))).toEqual([true]);
    return 'heard';
  },
);
