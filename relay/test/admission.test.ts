import { expect, test } from 'vitest';
import { newChannel } from '../../schema/channel.ts';
import { nowSeconds } from '../../schema/event.ts';
import { DEFAULT_LIMITS } from '../../schema/limits.ts';
import { Refusal } from '../../schema/reasons.ts';
import { AccessView } from '../core/access/view.ts';
import { Admission, SKIPPED } from '../core/admission/admission.ts';
import { ALL_SOURCES, type Source, Stage } from '../core/admission/rule.ts';
import { FEATURES } from '../relay.ts';
import { newKey } from './support/keys.ts';

const [author, relay] = [newKey(), newKey()];
const ROOM = ['h', 'room'];
const admission = new Admission(FEATURES);

function viewOf(settings = {}, marks = []) {
  const community = { mode: 'open', state: 'active', hosts: ['a.test'], self: relay.pubkey, settings };
  const delta = {
    community,
    began: Date.now(),
    seq: 0,
    epoch: 1,
    grants: [],
    channels: [newChannel(1, 'room')],
    marks,
  };
  return new AccessView(delta as never, DEFAULT_LIMITS);
}

function admit(source: Source, event, { view = viewOf(), by = admission, references = undefined, ...more } = {}) {
  const arrival = { event, json: JSON.stringify(event), source, keys: [author.pubkey], ...more };
  return by.admit(view, arrival, references);
}

const refusing = (event, options?) => ALL_SOURCES.filter((source) => admit(source, event, options) instanceof Refusal);

test('the limits hold for every source, and the other rules for the sources that they name', () => {
  expect(refusing(author.sign())).toEqual([]);
  expect(refusing(author.sign({ created_at: nowSeconds() + 10 ** 6 }))).toEqual(ALL_SOURCES);
  expect(refusing(author.sign(), { view: viewOf({ minPow: 200 }) })).toEqual(['socket', 'http']);
  expect(refusing(author.sign({ tags: [ROOM], created_at: 1 }))).toEqual(['socket', 'http']);
  expect(refusing(author.sign(), { view: viewOf({ full: true }) })).toEqual(['socket', 'http', 'workflow']);
  const view = viewOf({ disallowedKinds: [1] });
  expect(refusing(author.sign(), { view })).toEqual(['socket', 'http', 'workflow', 'sync']);
  expect(admit('sync', author.sign(), { view })).toBe(SKIPPED);
});

test("a feature's rule sees the source and the address, only for its kinds, and cannot undo a refusal", () => {
  const seen = [];
  const check = ({ source, address, event }) => {
    seen.push([source, address]);
    return event.content === 'spam' ? new Refusal('blocked', 'spam') : undefined;
  };
  const by = new Admission([...FEATURES, { name: 'example', rules: [{ sources: ['http'], kinds: [7777], check }] }]);
  const options = { by, address: '192.0.2.1' };
  expect(refusing(author.sign({ kind: 7777, content: 'spam' }), options)).toEqual(['http']);
  expect(refusing(author.sign({ content: 'spam' }), options)).toEqual([]);
  expect(seen).toEqual([['http', '192.0.2.1']]);
  expect(refusing(author.sign({ kind: 7777, tags: [['h', 'nowhere']] }), options)).toEqual(ALL_SOURCES);
});

test("a full community refuses a workflow's change of topic, as it would its owner's", () => {
  const topic = { kind: 9002, tags: [ROOM, ['topic', 'news']] };
  const view = viewOf({ full: true });
  const event = relay.sign({ ...topic, tags: [...topic.tags, ['p', author.pubkey], ['buzz:workflow', 'true']] });
  expect(admit('workflow', event)).not.toBeInstanceOf(Refusal);
  expect(admit('socket', author.sign(topic), { view })).toMatchObject({ cause: expect.stringContaining('storage') });
  expect(admit('workflow', event, { view })).toEqual(admit('socket', author.sign(topic), { view }));
});

test("a workflow's message whose channel is not known yet still meets the size limit and the storage ceiling", () => {
  const message = (content: string) => relay.sign({ kind: 9, tags: [ROOM], content });
  const options = { placement: 'unknown' };
  expect(admit('workflow', message('short'), options)).not.toBeInstanceOf(Refusal);
  expect(admit('workflow', message('x'.repeat(DEFAULT_LIMITS.maxMessageBytes)), options)).toMatchObject({
    cause: expect.stringContaining('bytes long'),
  });
  expect(admit('workflow', message('short'), { ...options, view: viewOf({ full: true }) })).toBeInstanceOf(Refusal);
});

test('an event that is banned between its two decisions is refused by the second', () => {
  const event = author.sign({ kind: 7, tags: [['e', 'a'.repeat(64)]] });
  const view = viewOf({}, [{ type: 'banned-event', key: event.id, detail: { reason: '' } }]);
  const options = { references: {}, placement: 'community' };
  expect(refusing(event, options)).toEqual([]);
  expect(refusing(event, { ...options, view })).toEqual(ALL_SOURCES);
});

test('a deletion that cannot go in the channel that it names takes effect unkept, from a transfer as from a client', () => {
  const event = author.sign({ kind: 5, tags: [ROOM, ['h', 'other'], ['e', 'a'.repeat(64)]] });
  const placement = new Refusal('invalid', 'an event can be in only one channel');
  for (const source of ['socket', 'http', 'import', 'sync'] as const)
    expect(admit(source, event, { placement })).toMatchObject({ unkept: true, deletion: { ids: ['a'.repeat(64)] } });
});

test('a group command that is not kept has its previous references checked too, once its turn has come', () => {
  const event = author.sign({ kind: 9008, tags: [ROOM, ['previous', 'abcdef01']] });
  const arrival = { event, json: '', source: 'socket', keys: [] } as const;
  expect(admission.admit(viewOf(), arrival, undefined, Stage.sender)).not.toBeInstanceOf(Refusal);
  expect(admit('socket', event, { references: { hasPrefix: () => true } })).not.toBeInstanceOf(Refusal);
  expect(admit('socket', event, { references: { hasPrefix: () => false } })).toMatchObject({ prefix: 'invalid' });
});
