// What streams do on the socket thread without being asked by a client of this pod. The budget's clock is the test's.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Budget } from '../../runtime/budget/budget.ts';
import { batchOf } from '../../test/support/streams.ts';
import { Crossing } from './crossing.ts';
import { closeStreams, directoryOf } from './directory.ts';
import { Route } from './route.ts';
import { Stream } from './stream.ts';
import { Values } from './values.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

function community(memoryBytes = 2 ** 30) {
  const clock = { ms: 0 };
  const budget = new Budget({ memoryBytes, gitProcesses: 1 }, () => clock.ms);
  const pod = { settings: {} };
  const tenant = {
    id: 1,
    name: 'community',
    timeline: 0,
    view: { epoch: 1 },
    connections: new Set(['one']),
    holder: budget.open('community'),
    guard: (work) => work,
    tryConfirm: vi.fn(),
    isUnsureOf: () => false,
    wire: (create) => create(tenant, pod),
  };
  const topics = [];
  const bus = { hold: (_, receive) => void topics.push(receive), release() {}, publish: vi.fn() };
  /** A message from another pod, on each topic that is held. */
  const arrive = (epoch: number, payload: Buffer) => {
    const message = Buffer.concat([Buffer.alloc(8), payload]);
    message.writeDoubleBE(epoch);
    for (const receive of topics) receive(message);
  };
  return { clock, budget, pod, tenant: tenant as never, stub: tenant, bus, arrive };
}

async function turnsUntil(done: () => boolean): Promise<void> {
  for (let left = 2000; left > 0 && !done(); left--) await nextTurn();
  expect(done()).toBe(true);
}

test("a flood from another pod is passed on in turns and in order, and a neighbour's work goes between", async () => {
  const { clock, budget, tenant, bus, arrive } = community();
  const passed: number[] = [];
  await new Route(tenant, bus as never, 1, 'stream:1:s', ([n]) => {
    clock.ms += 1;
    passed.push(n);
  }).hold();
  const sent = Array.from({ length: 50 }, (_, n) => n);
  for (const n of sent) arrive(1, Buffer.of(n));
  expect(await budget.open('neighbour').run(() => passed.length)).toBeLessThan(10);
  await turnsUntil(() => {
    clock.ms += 1;
    return passed.length === sent.length;
  });
  expect(passed).toEqual(sent);
  await nextTurn();
  expect(budget.memory.used).toBe(0);
});

test('what waits for a fresh view stays within the budget, however many streams there are, and goes with them', async () => {
  const { budget, tenant, stub, bus, arrive } = community(10_000_000);
  stub.tryConfirm.mockReturnValue(new Promise(() => {}));
  const routes = Array.from({ length: 20 }, (_, n) => new Route(tenant, bus as never, 1, `stream:1:${n}`, () => {}));
  await Promise.all(routes.map((route) => route.hold()));
  for (let i = 0; i < 40; i++) arrive(2, Buffer.alloc(100_000));
  await nextTurn();
  expect(budget.memory.used).toBeGreaterThan(5_000_000);
  expect(budget.memory.used).toBeLessThanOrEqual(10_000_000);
  for (const route of routes) route.release();
  expect(budget.memory.used).toBe(0);
});

test('many streams are tended in turns', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const { clock, tenant, pod } = community();
  onTestFinished(() => closeStreams(pod as never));
  const tend = vi.spyOn(Stream.prototype, 'tend').mockImplementation(() => {
    clock.ms += 0.1;
  });
  for (let n = 0; n < 500; n++) directoryOf(tenant).open(1, `${n}`);
  vi.advanceTimersByTime(1000);
  expect(tend.mock.calls.length).toBeLessThan(100);
  await turnsUntil(() => tend.mock.calls.length === 500);
});

test('values of senders who took turns go to the bus a few pages at a time, and all go', async () => {
  const { tenant, stub, bus } = community();
  const values = new Values(7, stub.holder, () => {});
  for (let n = 0; n < 1000; n++) values.put(`${n % 2}`.repeat(64), 'client', batchOf(0, [[`${n}`, '']]).subarray(8));
  bus.publish.mockImplementation((_, payload) => Promise.resolve(payload()));
  const crossing = new Crossing(tenant, bus as never, 1, 's', { values, arrived() {}, lost() {} });
  await crossing.open('conflated');
  crossing.sendValues();
  expect(bus.publish.mock.calls.length).toBeLessThan(100);
  await turnsUntil(() => bus.publish.mock.calls.length === 1000);
});
