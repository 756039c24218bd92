import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { networkOf } from '../../core/access/client-name.ts';
import { setUpInTurn } from '../../core/http/arrivals.ts';
import { Budget } from './budget.ts';
import { Holder } from './holder.ts';
import { HOLDS_MOST } from './memory.ts';
import { release, retain } from './shared-bytes.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate'] }));
afterEach(() => void vi.useRealTimers());

/** A pod whose clock moves only when the test says. A holder is named `community/client`, or `community/client/socket`. */
function start(memoryBytes = 1000) {
  const clock = { now: 0, idle: 0 };
  const budget = new Budget(
    { memoryBytes, gitProcesses: 6 },
    () => clock.now,
    () => clock.idle,
  );
  const communities = new Map();
  const evicted = [];
  const open = (name: string, bytes = 0) => {
    const [host, client] = name.split('/');
    if (!communities.has(host)) communities.set(host, budget.open(host).community);
    const holder = new Holder(budget, communities.get(host), client, {
      evicted: ({ message }) => evicted.push([name, message]),
    });
    holder.hold(bytes);
    return holder;
  };
  const names = async () => (await vi.advanceTimersByTimeAsync(0)) && evicted.map(([name]) => name);
  /** Lets time pass until no step waits, since a heavy user rests. */
  const drain = async () => {
    for (await vi.advanceTimersByTimeAsync(0); budget.thread.waiting > 0; await vi.advanceTimersByTimeAsync(1)) {
      clock.now++;
      clock.idle++;
    }
  };
  return { budget, clock, open, evicted, names, drain };
}

describe('memory', () => {
  test('one holder may have all of it', async () => {
    const { open, names } = start();
    const only = open('a/x');
    expect(only.reserve(750)).toBeUndefined();
    only.hold(250);
    expect(await names()).toEqual([]);
  });

  test('when it is short the largest holder is read slowly, and its neighbour at once', async () => {
    const { open } = start();
    const [large, small] = [open('a/x', 800), open('b/y', 10)];
    const read = vi.fn();
    void large.received(65_536, 65_536).then(read);
    expect(small.received(65_536, 65_536)).toBeUndefined();
    await vi.advanceTimersByTimeAsync(31);
    expect(read).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(read).toHaveBeenCalled();
  });

  test('those that would wait over half a second to be read slowly are closed, and no neighbour is', async () => {
    const { open, names } = start();
    const flood = Array.from({ length: 20 }, (_, i) => open(`a/x/${i}`, 40));
    // An office, one of whose sockets was refused lately.
    const office = open('c/z', 10);
    office.client.deniedAt = 0;
    for (const holder of [...flood, open('a/y', 10), open('b/y', 10), office]) void holder.received(65_536, 65_536);
    expect(await names()).toEqual(['a/x/16', 'a/x/17', 'a/x/18', 'a/x/19']);
  });

  test('when it is short the largest holder gets no more, and each kind of neighbour does', () => {
    const { open } = start();
    const large = open('a/x/1', 760);
    expect(large.reserve(1)).toBe(HOLDS_MOST);
    for (const name of ['b/y', 'a/y', 'a/x/2', 'b/x']) expect(open(name).reserve(20), name).toBeUndefined();
    large.hold(-700);
    expect(large.reserve(1)).toBeUndefined();
  });

  test('when it runs out, the largest socket of the largest client of the largest community is closed', async () => {
    const { budget, open, evicted, names } = start();
    open('b/y', 400);
    open('a/y', 250);
    open('a/x/1', 100);
    open('a/x/2', 200);
    open('c/z', 60);
    expect(await names()).toEqual(['a/x/2']);
    expect(evicted[0][1]).toMatch(/^rate-limited: the relay is short of memory/);
    expect(budget.memory.used).toBe(810);
  });

  test('a client that spreads over many communities pays before a larger community', async () => {
    const { open, names } = start();
    for (const client of 'pqrs') open(`big/${client}`, 100);
    for (const [i, host] of [...'abcdef'].entries()) open(`${host}/x`, 100 + i);
    expect(await names()).toEqual(['f/x']);
  });

  test('bytes that many wait for count once for the pod and in full for each, until the last lets go', () => {
    const { budget, open } = start(100_000);
    const body = new Uint8Array(10_000).fill(7);
    const holders = ['a/x', 'a/y', 'a/z'].map((name) => open(name));
    const copies = holders.map((holder) => retain(holder, body));
    expect([new Set(copies).size, [...copies[0]]]).toEqual([1, [...body]]);
    expect(budget.memory.used).toBeLessThan(11_000);
    expect(holders[2].bytes).toBeGreaterThan(10_000);
    holders[0].close();
    for (const [i, holder] of holders.entries()) release(holder, copies[i]);
    expect([budget.memory.used, holders[1].community.bytes]).toEqual([0, 0]);
  });

  test('idle sockets fill a pod only if no one client has many of them', () => {
    const [many, one] = [start(), start()];
    for (let i = 0; i < 80; i++) {
      many.open(`a/${i}`, 10);
      one.open('a/x', 10);
    }
    expect([many, one].map(({ budget }) => budget.memory.isFilledBy(800))).toEqual([true, false]);
  });

  test('what a socket holds goes with it when it signs in, and accounts go some time after their last holder', () => {
    const { budget, clock, open } = start();
    const holder = open('a/address', 300);
    const address = holder.client;
    holder.belongTo('key');
    expect([address.bytes, holder.client.bytes]).toEqual([0, 300]);
    holder.close();
    expect(open('a/address').client).toBe(address);
    clock.now += 10_000;
    budget.tend();
    expect([...holder.community.children].map(({ name }) => name)).toEqual(['', 'address']);
  });
});

describe('the socket thread', () => {
  function working() {
    const pod = start();
    const order = [];
    const work = (holder, name, ms, expected = 0) =>
      holder.run(() => {
        order.push(name);
        pod.clock.now += ms;
      }, expected);
    return { ...pod, order, work };
  }

  test('work runs at once until a slice is spent, and then waits', async () => {
    const { open, order, work } = working();
    const holder = open('a/x');
    for (let i = 0; i < 10; i++) work(holder, i, 0.5);
    expect(order).toEqual([0, 1, 2, 3]);
    await vi.runAllTimersAsync();
    expect(order).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  test("communities share it equally whatever their number of clients, and so do one community's clients", async () => {
    const { open, order, work } = working();
    const holders = [['p', open('b/p')], ['y', open('a/y')], ...[1, 2, 3, 4].map((i) => ['x', open(`a/x/${i}`)])];
    for (const [name, holder] of holders) for (let i = 0; i < 100; i++) work(holder, name, 3, 3);
    await vi.runAllTimersAsync();
    const share = (name) => order.slice(0, 100).filter((each) => each === name).length / 100;
    for (const [name, fair] of Object.entries({ p: 0.5, x: 0.25, y: 0.25 })) expect(share(name)).toBeCloseTo(fair, 1);
  });

  test.each(['b/y', 'a/y'])('a light user %s passes the queue, and the heavy one rests for a while', async (name) => {
    const { open, order, work, clock } = working();
    const heavy = open('a/x');
    /** Runs steps of 5 ms, and returns how long the thread was idle before each. */
    const rests = async (steps, first = () => {}) => {
      const idle = [clock.idle];
      const step = () => {
        idle.push(clock.idle);
        clock.now += 5;
      };
      for (let i = 0; i < steps; i++) void heavy.queue(5).then(step);
      first();
      for (await vi.advanceTimersByTimeAsync(0); idle.length <= steps; await vi.advanceTimersByTimeAsync(1)) {
        clock.now++;
        clock.idle++;
      }
      return idle.slice(1).map((total, i) => total - idle[i]);
    };
    expect(Math.max(...(await rests(40)))).toBeLessThanOrEqual(1);
    const after = await rests(60, () => {
      work(open(name), 'light', 0.1);
      expect(order).toEqual(['light']);
    });
    expect(Math.min(...after.slice(1, 10))).toBeGreaterThanOrEqual(4);
    expect(Math.max(...after)).toBeLessThanOrEqual(26);
    expect(Math.max(...after.slice(-20))).toBeLessThanOrEqual(1);
  });

  test.each([
    [1, true],
    [70, true],
    [110, false],
  ])('a community that uses %d ms beside one of 300 is given way to: %s', (ms, expected) => {
    const { budget, open, clock } = working();
    const heavy = open('a/x');
    budget.thread.charge(heavy, 300);
    budget.thread.charge(open('b/y'), ms);
    expect(budget.thread.givesWay(heavy, clock.now)).toBe(expected);
  });

  test('a modest community takes turns with a new flood, though that has used less so far', async () => {
    const { budget, open, order, work, drain } = working();
    const [modest, flood] = [open('b/y'), open('a/x')];
    budget.thread.charge(modest, 30);
    for (let i = 0; i < 20; i++) work(flood, 'flood', 3, 3);
    work(modest, 'modest', 0.1, 3);
    await drain();
    expect([0, 1]).toContain(order.indexOf('modest'));
  });

  test.each(['a/x/new', 'a/new'])(
    '%s in a flood of small users does not pass while a neighbour is active',
    async (name) => {
      const { budget, open } = working();
      const passes = async (flood) => {
        for (const [i, ms] of flood.entries()) budget.thread.charge(open(name.replace('new', `${i}`)), ms);
        budget.thread.charge(open('b/y'), 0.1);
        await vi.advanceTimersByTimeAsync(0);
        return budget.thread.mayRun(open(name), 0.1);
      };
      expect(await passes(new Array(100).fill(2))).toBe(false);
      expect(await passes([200])).toBe(true);
    },
  );

  test('calls that arrive together are set up a few at a time, and those that wait can be cut', async () => {
    const { budget, open, clock, drain } = start(2 ** 20);
    const view = {};
    const holders = { 'a.test': open('a/x'), 'b.test': open('b/y') };
    const tenants = {
      pod: { budget, settings: {} },
      lastBound: (host) => holders[host] && { view, holder: holders[host] },
    };
    const [served, cut] = [[], vi.fn()];
    const arrive = (host) => {
      const call = { remoteAddress: '192.0.2.1', header: (name) => ({ host })[name], cut };
      setUpInTurn(tenants, call, () => served.push(host) && clock.now++);
    };
    for (let i = 0; i < 100; i++) arrive('a.test');
    for (const host of ['b.test', 'unknown.test']) arrive(host);
    expect(served).toEqual(['a.test', 'a.test', 'unknown.test']);
    await drain();
    expect([3, 4]).toContain(served.indexOf('b.test'));
    expect(cut).toHaveBeenCalled();
    expect([served.length + cut.mock.calls.length, budget.memory.used]).toEqual([102, 0]);
  });

  test('what follows a wait for its turn is charged to the holder', async () => {
    const { open, clock } = working();
    const holder = open('a/x');
    void holder
      .queue(0)
      .then(() => null)
      .then(() => (clock.now += 7));
    await vi.runAllTimersAsync();
    expect(holder.usages('thread').map(({ total }) => total)).toEqual([7, 7, 7]);
  });

  test('a step that throws in its turn rejects, and the next still runs', async () => {
    const { open } = working();
    const holder = open('a/x');
    const results = Promise.allSettled([holder.run(() => JSON.parse('{'), 5), holder.run(() => 'next', 5)]);
    await vi.runAllTimersAsync();
    expect(await results).toMatchObject([{ status: 'rejected' }, { value: 'next' }]);
  });
});

describe('a pool', () => {
  function pooled(resource) {
    const pod = start(2 ** 30);
    const pool = pod.budget.pools[resource];
    const running = new Map();
    const refused = [];
    const ask = (name) => {
      const holder = pod.open(name);
      Promise.resolve(pool.take(holder)).then(
        (end) => running.set(name, end),
        ({ message }) => refused.push([name, message]),
      );
      return holder;
    };
    const held = async () => (await pod.names()) && [...running.keys()];
    const pass = (ms) => {
      for (const end = pod.clock.now + ms; pod.clock.now < end; pod.budget.tend()) pod.clock.now += 100;
    };
    const end = (name) => {
      running.get(name)();
      running.delete(name);
    };
    return { ...pod, pool, ask, held, pass, end, refused };
  }

  test('keeps a place for a new client, and another for a new community', async () => {
    const { ask, held } = pooled('searches');
    for (const name of ['a/x/1', 'a/x/2', 'a/x/3', 'a/y', 'a/z', 'b/x']) ask(name);
    expect(await held()).toEqual(['a/x/1', 'a/x/2', 'a/y', 'b/x']);
  });

  test("leaves a heavy user less of Postgres's processors while a light one is active", async () => {
    const { budget, open, ask, held, pass } = pooled('searches');
    for (let i = 0; i < 100; i++) budget.thread.charge(open('a/x'), 2);
    budget.thread.charge(open('b/y'), 1);
    for (const name of ['a/x/1', 'a/x/2']) ask(name);
    expect(await held()).toEqual(['a/x/1']);
    pass(300);
    expect(await held()).toEqual(['a/x/1', 'a/x/2']);
  });

  test.each([
    [5, false],
    [30, true],
  ])('a community that asks for %d turns at once gives way before it has used the thread: %s', (turns, expected) => {
    const { budget, open, ask, clock } = pooled('writes');
    const [flood, neighbour] = [open('a/x'), open('b/y')];
    budget.thread.charge(neighbour, 50);
    for (let i = 0; i < turns; i++) ask(`a/x/${i}`);
    for (const holder of [flood, neighbour]) budget.thread.charge(holder, 0.1);
    expect(budget.thread.givesWay(flood, clock.now)).toBe(expected);
  });

  test('no backlog makes a neighbour that keeps the thread busy seem light, and one that has ended counts no more', () => {
    const { budget, open, ask, pass, pool, clock } = pooled('writes');
    const holders = Array.from({ length: 1000 }, (_, i) => ask(`a/x/${i}`));
    pass(100);
    holders.push(ask('a/x/last'));
    const busy = open('b/y');
    budget.thread.charge(holders[0], 0.1);
    budget.thread.charge(busy, 160);
    expect(budget.thread.isLight(busy)).toBe(false);
    for (const holder of holders) holder.close();
    pass(5000);
    const { load } = ask('a/x/again').community;
    expect([pool.waiting, load.recent(clock.now)]).toEqual([1, expect.closeTo(0, 0)]);
  });

  test("counts a heavy community's workflow runs as its own, whoever set them off", async () => {
    const { budget, open, ask, held, pass } = pooled('runs');
    for (let i = 0; i < 100; i++) budget.thread.charge(open('a/x'), 2);
    budget.thread.charge(open('b/y'), 1);
    for (const name of ['a//1', 'a//2']) ask(name);
    expect(await held()).toEqual(['a//1']);
    pass(300);
    expect(await held()).toEqual(['a//1', 'a//2']);
  });

  test('gives a free place to whoever has used least lately', async () => {
    const { ask, held, pass, end, pool } = pooled('searches');
    for (const name of ['a/x/1', 'a/x/2', 'a/y/1']) ask(name);
    await held();
    pass(300);
    for (const name of ['a/x/3', 'a/y/2', 'a/z']) ask(name);
    end('a/x/1');
    expect(await held()).toEqual(['a/x/2', 'a/y/1', 'a/z']);
    end('a/z');
    end('a/x/2');
    expect(await held()).toEqual(['a/y/1', 'a/y/2', 'a/x/3']);
    for (const name of await held()) end(name);
    expect([pool.used, pool.waiting]).toEqual([0, 0]);
  });

  test('takes a long turn back from the heaviest user for a newcomer that has waited 5 s, and for nobody else', async () => {
    const { ask, pass, names, evicted } = pooled('git');
    for (const name of ['a/x/1', 'a/x/2', 'a/x/3', 'a/y', 'a/z', 'b/p', 'a/x/4']) ask(name);
    pass(20_000);
    ask('c/q');
    pass(4900);
    expect(await names()).toEqual([]);
    pass(1000);
    expect(evicted).toEqual([[expect.stringMatching(/^a\/x/), expect.stringContaining('others are waiting for git')]]);
  });

  test('refuses one that has left or has waited a minute', async () => {
    const { ask, pass, held, refused } = pooled('images');
    const [, left] = ['a/x/1', 'a/x/2', 'a/x/3'].map(ask);
    left.close();
    pass(100);
    await held();
    expect(refused.map(([name]) => name)).toEqual(['a/x/2']);
    pass(60_000);
    expect(await held()).toEqual(['a/x/1']);
    expect(refused[1]).toEqual(['a/x/3', 'rate-limited: too many are waiting for images; retry in 10 s']);
  });
});

test('an IPv6 client is its /64', () => {
  expect(['2001:db8::1', '2001:db8:0:0:ffff::2', '2001:db8:0:1::1', '192.0.2.1'].map(networkOf)).toEqual([
    '2001:db8:0:0',
    '2001:db8:0:0',
    '2001:db8:0:1',
    '192.0.2.1',
  ]);
});
