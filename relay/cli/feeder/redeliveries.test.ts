import { expect, test } from 'vitest';
import { Feeder } from './feeder.ts';
import { Redeliveries } from './redeliveries.ts';

function session() {
  const stamps = new Map();
  const journal = { stamps, set: (id, stamp) => (stamp ? stamps.set(id, stamp) : stamps.delete(id)) };
  const redeliveries = new Redeliveries(journal);
  let serial = 0;
  const deliver = (id: number, digest = 'same') => redeliveries.stampOf(id, digest, () => ({ digest, uid: serial++ }));
  return { redeliveries, deliver, journal };
}

test('a broker that reuses one id at once gets a new event for each equal reading', () => {
  const { redeliveries, deliver } = session();
  const [first, second] = [deliver(1), deliver(1)];
  expect(second).not.toBe(first);
  redeliveries.confirmed(1, first);
  redeliveries.connected(true);
  expect(deliver(1)).toBe(second);
  expect(deliver(1)).not.toBe(second);
});

test('only DUP on a message of this connection is a retry', () => {
  const { redeliveries, deliver } = session();
  deliver(1);
  const retries = () => [true, false].map((dup) => redeliveries.isRetry(1, 'same', dup));
  expect(retries()).toEqual([true, false]);
  redeliveries.connected(true);
  expect(retries()).toEqual([false, false]);
});

test.each(
  Object.entries({
    'its acknowledgement is confirmed': ({ redeliveries }, stamp) => redeliveries.confirmed(1, stamp),
    'the session is lost': ({ redeliveries }) => redeliveries.connected(false),
    'the broker has caught up': ({ redeliveries }) => redeliveries.endResending(),
    'its id has gone to another message': ({ deliver }) => deliver(1, 'other'),
    'new messages flow': ({ deliver }) => Array.from({ length: 1000 }, (_, i) => deliver(i + 2)),
  }),
)('an equal reading with the same id is new once %s', (_, happen) => {
  const made = session();
  const stamp = made.deliver(1);
  made.redeliveries.connected(true);
  happen(made, stamp);
  expect(made.deliver(1)).not.toBe(stamp);
});

test('ids that come round meet no old stamp, though nothing was confirmed', () => {
  const { redeliveries, deliver } = session();
  const stamps = Array.from({ length: 65_535 }, (_, i) => deliver(i + 1));
  redeliveries.connected(true);
  expect(deliver(65_535)).toBe(stamps.at(-1));
  expect(deliver(1)).not.toBe(stamps[0]);
});

test('an equal reading is stored when other topics have brought its id round', () => {
  const uids = new Set();
  const feeder = new Feeder({
    journal: session().journal,
    client: { now: () => 0 },
    routes: [{ levels: ['door'], as: 'events' }],
    events: { store: async (_, { uid }) => void uids.add(uid) },
  });
  const take = (topic: string, messageId: number) => feeder.take({ topic, payload: Buffer.from('open'), messageId });
  take('door', 1);
  // Its acknowledgement arrived, but the link broke before that was confirmed.
  feeder.redeliveries.connected(true);
  for (let id = 2; id <= 65_535; id++) take('other', id);
  take('door', 1);
  expect(uids.size).toBe(2);
});
