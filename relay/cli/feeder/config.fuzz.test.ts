import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Failure } from '../../../schema/failure.ts';
import { fuzz, mutated } from '../../test/properties/fuzz.ts';
import { readConfig } from './config.ts';
import { covers, withoutOverlap } from './topics.ts';

const FILE = 'broker: mqtt://127.0.0.1\nroutes:\n  - topic: a/#\n    channel: 007\n';
const read = (text: string | Buffer) => readConfig(Buffer.from(text), 'f');

test('a file from Windows is read like any other, and values stay text', () => {
  expect(read(FILE).routes).toMatchObject([{ channel: '007', kind: 9, qos: 1 }]);
  expect(read(`\ufeff${FILE.replaceAll('\n', '\r\n')}`)).toEqual(read(FILE));
});

test.each([
  ['', 'line 1: broker and routes are needed'],
  [FILE.replace('a/#', '#'), 'line 3: topic: a topic filter is needed. One that begins with # must be in quotes'],
  [FILE.replace('a/#', 'a/#/b'), 'line 3: topic: # must be the last level'],
  [FILE.replace('a/#', '“a”'), 'line 3: topic: it has curly quotes'],
  [FILE.replace('007', '#lab'), 'line 4: channel: a name is needed'],
  [FILE.replace('    ch', '\tch'), 'line 4: Tabs'],
  [FILE.replace('//', '//me:hunter2@'), 'line 1: broker: give the user in username'],
  [`${FILE}password: hunter2`, 'line 5: password: give the password in MQTT_PASSWORD'],
  [`${FILE}password: |hunter2`, 'line 5: '],
  [`${FILE}ca_file: ca.pem`, 'line 5: ca_file: it needs a broker at mqtts://'],
  [`${FILE}    seeled: true`, 'line 5: there is no option "seeled"'],
  [`${FILE}    sealed: true`, 'line 5: sealed: it needs "as: volatile"'],
  [`${FILE}    as: conflated`, "line 3: stream: the stream's name is needed"],
  [`${FILE}    kind: 9000`, 'line 5: kind: the number of a kind'],
  [`${FILE}    drop_repeats: 30`, 'line 5: drop_repeats: a time such as 30s'],
  [`${FILE}  - topic: a/b\n    channel: c`, 'line 5: topic: an earlier route takes all'],
  [Buffer.from(FILE, 'utf16le'), 'line 1: the file must be saved as UTF-8'],
])('case %# is refused with its line and cause', (text, message) => {
  expect(() => read(text)).toThrow(`f, ${message}`);
  expect(() => read(text)).not.toThrow('hunter2');
});

fuzz(
  'a damaged file is read, or refused with a line',
  { runs: 200, outcomes: ['read', 'refused'] },
  mutated(fc.constant(Buffer.from(FILE)), [...'#+/:-*&![]{}?|>"\n', '__proto__: 1\n', '- topic:\n']),
  (bytes) => {
    try {
      return read(bytes) && 'read';
    } catch (error) {
      expect(error).toBeInstanceOf(Failure);
      expect(error.message).toMatch(/^f, line \d+: /);
      return 'refused';
    }
  },
);

const filter = fc
  .tuple(fc.array(fc.constantFrom('a', '$b', '+'), { maxLength: 3 }), fc.boolean())
  .map(([levels, rest]) => (rest || levels.length === 0 ? [...levels, '#'] : levels));
const longer = (topics: string[]) => topics.flatMap((topic) => ['a', '$b', ''].map((level) => `${topic}/${level}`));
const TOPICS = [0, 1, 2].reduce((all) => [...new Set([...all, ...longer(all)])], ['a', '$b', 'c']);
const matches = (levels: readonly string[], topic: string) => {
  const pattern = levels.join('/').replaceAll('$', '\\$').replaceAll('+', '[^/]*');
  const hidden = topic[0] === '$' && /[+#]/.test(levels[0]);
  return !hidden && new RegExp(`^${pattern.replace('/#', '(/.*)?').replace('#', '.*')}$`).test(topic);
};

fuzz(
  'the subscriptions match each wanted topic exactly once, at no lower QoS',
  { runs: 100, outcomes: ['merged', 'apart'] },
  fc.array(fc.record({ levels: filter, qos: fc.constantFrom(0, 1) }), { minLength: 1, maxLength: 4 }),
  (wanted) => {
    const subscriptions = withoutOverlap(wanted);
    for (const topic of TOPICS) {
      const [asked, got] = [wanted, subscriptions].map((all) => all.filter(({ levels }) => matches(levels, topic)));
      expect(wanted.filter(({ levels }) => covers(levels, topic.split('/')))).toEqual(asked);
      if (asked.length > 0) expect(got.map(({ qos }) => asked.every((each) => each.qos <= qos))).toEqual([true]);
    }
    return subscriptions.length < wanted.length ? 'merged' : 'apart';
  },
);
