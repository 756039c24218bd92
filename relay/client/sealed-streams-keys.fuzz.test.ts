import fc from 'fast-check';
import { expect } from 'vitest';
import { fuzz, spoilt } from '../test/properties/fuzz.ts';
import { Client } from './client.ts';
import { seal, unseal } from './sealed-streams-format.ts';
import { keyIssuer, unwrapGeneration } from './sealed-streams-keys.ts';
import { keySigner } from './signers.ts';

const [writer, other, member] = ['1', '2', '3'].map((digit) => keySigner(digit.repeat(64)));
const reader = new Client({ url: 'ws://127.0.0.1:1', signer: member });

/** A real key event, which goes to no relay. */
let draft: { kind: number; tags: string[][] };
const recorder = {
  requireSigner: () => writer,
  now: () => 0,
  info: async () => ({ limitation: { max_message_length: 65_536, max_event_tags: 100 } }),
  publish: async (given) => {
    draft = given;
  },
};
const issued = await keyIssuer(recorder, 'c', {}).generationFor(new Set([await member.getPublicKey()]));
const binding = { channel: 'c', name: 'n', sender: await writer.getPublicKey() };
const payload = Uint8Array.of(1, 2, 3);
const frame = await seal(issued.key, { contract: 'volatile', generation: issued.id, counter: 0 }, binding, payload);

/** The relay passes on only tags that are lists of text. */
const tags = spoilt(fc.constant(draft.tags), ['0']).map((all) =>
  all.map((tag) => [tag].flat().map((each) => (typeof each === 'string' ? each : JSON.stringify(each)))),
);
const FAULTS = ['author', 'signature', 'channel', 'kind'];

fuzz(
  "a key event gives its writer's key for its channel, or nothing",
  { runs: 60, outcomes: ['key', 'spoilt', ...FAULTS] },
  fc.tuple(tags, fc.noBias(fc.constantFrom(...FAULTS, ...Array(8)))),
  async ([tags, fault]) => {
    const template = { kind: fault === 'kind' ? 9 : draft.kind, created_at: 0, content: '', tags };
    const signed = await (fault === 'author' ? other : writer).signEvent(template);
    // As it comes over the wire, without nostr-tools' mark of a verified event.
    const event = JSON.parse(JSON.stringify({ ...signed, created_at: fault === 'signature' ? 1 : 0 }));
    const generation = await unwrapGeneration(reader, fault === 'channel' ? 'other' : 'c', event);
    if (fault) expect(generation).toBeUndefined();
    else if (`${tags}` === `${draft.tags}`) expect(generation).toMatchObject({ wrapper: issued.wrapper, serial: 1 });
    if (!generation) return fault ?? 'spoilt';
    expect([generation.id, await unseal(generation.key, binding, frame)]).toEqual([issued.id, payload]);
    expect(Number.isSafeInteger(generation.serial)).toBe(true);
    return 'key';
  },
);
