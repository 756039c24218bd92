import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Budget } from '../../runtime/budget/budget.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { CommitQueue } from './commit-queue.ts';
import { Submission } from './submission.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate'] }));
afterEach(() => void vi.useRealTimers());

/** One community that has been busy, and the names of the events that reach its commit queue. */
function start(withNeighbour: boolean) {
  const clock = { now: 0 };
  const budget = new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }, () => clock.now);
  const { community } = budget.open('a.test');
  budget.thread.charge(new Holder(budget, community, 'flood'), 200);
  if (withNeighbour) budget.thread.charge(new Holder(budget, budget.open('b.test').community, 'quiet'), 1);
  const [queued, answers] = [[], []];
  const throttle = { waiting: 0 };
  const commitQueue = new CommitQueue({ pod: { features: [], throttle } });
  commitQueue.add = ({ json }) => queued.push(json);
  function socket(client: string) {
    const holder = new Holder(budget, community, client);
    budget.thread.charge(holder, 20);
    const line = [];
    const sender = {
      client: { holder, answered: (_, answer) => answers.push(answer.message) },
      commitQueue,
      takeChecked: () => (line[0]?.verdict ? line.shift() : undefined),
      leave() {},
    };
    const send = (json: string, tags: number) => {
      line.push(new Submission(sender, {}, { json, event: { kind: 1, tags: new Array(tags).fill(['t', 'x']) } }, 0));
      commitQueue.reserve(line.at(-1));
      line.at(-1).checked(undefined);
    };
    return { holder, send };
  }
  const after = async (ms: number) => (await vi.advanceTimersByTimeAsync(ms)) && queued.splice(0).sort();
  return { budget, clock, commitQueue, throttle, socket, after, answers };
}

test('beside a neighbour, events of many tags go at a pace, and hold up only their own socket', async () => {
  const { socket, after } = start(true);
  const [first, second, third, member] = ['flood', 'flood', 'flood', 'member'].map(socket);
  first.send('large 1', 10_000);
  second.send('large 2', 10_000);
  second.send('note behind it', 1);
  third.send('note', 1);
  member.send('follow list', 1000);
  expect(await after(0)).toEqual(['follow list', 'large 1', 'note']);
  expect(await after(790)).toEqual([]);
  expect(await after(20)).toEqual(['large 2', 'note behind it']);
});

test('with no neighbour they do not wait', async () => {
  const { socket, after } = start(false);
  for (const name of ['1', '2', '3']) socket('flood').send(name, 10_000);
  expect(await after(0)).toEqual(['1', '2', '3']);
});

test.each([
  ['the neighbour has gone quiet', 200, ({ clock }) => (clock.now += 1000)],
  ['the pod stops', 110, ({ commitQueue }) => commitQueue.close()],
])('those that wait go on soon once %s, and keep no consumer resting meanwhile', async (_, ms, change) => {
  const pod = start(true);
  for (const name of ['1', '2', '3']) pod.socket('flood').send(name, 10_000);
  expect([await pod.after(0), pod.throttle.waiting]).toEqual([['1'], 1]);
  change(pod);
  expect([await pod.after(ms), pod.throttle.waiting]).toEqual([['2', '3'], 3]);
});

test('one whose socket was evicted while it waited is answered, so that nothing waits for it', async () => {
  const { budget, socket, after, answers } = start(true);
  const [first, second] = ['flood', 'flood'].map(socket);
  for (const each of [first, second]) each.send('large', 10_000);
  second.holder.close();
  budget.tend();
  expect(await after(0)).toEqual(['large']);
  expect(answers).toEqual([expect.stringMatching(/^rate-limited: too many are waiting for indexing/)]);
});
