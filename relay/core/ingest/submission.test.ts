import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Budget } from '../../runtime/budget/budget.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { Submission } from './submission.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate'] }));
afterEach(() => void vi.useRealTimers());

/** One community that has been busy, and the names of the events that reach its commit queue. */
function start(withNeighbour: boolean) {
  const budget = new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }, () => 0);
  const { community } = budget.open('a.test');
  budget.thread.charge(new Holder(budget, community, 'flood'), 200);
  if (withNeighbour) budget.thread.charge(new Holder(budget, budget.open('b.test').community, 'quiet'), 1);
  const [queued, answers] = [[], []];
  const commitQueue = { add: ({ json }) => queued.push(json), leave() {} };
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
      line.at(-1).checked(undefined);
    };
    return { holder, send };
  }
  const after = async (ms: number) => (await vi.advanceTimersByTimeAsync(ms)) && queued.splice(0).sort();
  return { budget, socket, after, answers };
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

test('one whose client has left while it waited is answered, so that nothing waits for it', async () => {
  const { budget, socket, after, answers } = start(true);
  const [first, second] = ['flood', 'flood'].map(socket);
  for (const each of [first, second]) each.send('large', 10_000);
  second.holder.close();
  budget.tend();
  expect(await after(0)).toEqual(['large']);
  expect(answers).toEqual([expect.stringMatching(/^rate-limited: too many are waiting for indexing/)]);
});
