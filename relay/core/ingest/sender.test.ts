import { expect, test } from 'vitest';
import { Budget } from '../../runtime/budget/budget.ts';
import { commitQueueOf } from './commit-queue.ts';
import { Sender, Submission } from './submission.ts';
import { BAD_SIGNATURE, SUSPECTS } from './verify-queue.ts';

const COMMUNITY = 7;

function start() {
  const passed = [];
  const refused = [];
  const tenant = { id: COMMUNITY, wire: () => [], pod: { features: [] } };
  Object.assign(commitQueueOf(tenant), { add: (submission) => passed.push(submission), leave() {} });
  const holder = new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }).open('');
  const sender = new Sender(tenant as never, { holder, answered: (event, answer) => refused.push([event, answer]) });
  const fill = () => {
    const sent = [];
    while (!sender.full) {
      sent.push(
        new Submission(sender, [], { event: { id: `${sent.length}`, kind: 1, tags: [] }, json: '{}' } as never, 0),
      );
      sender.append(sent.at(-1));
    }
    return sent;
  };
  return { sender, passed, refused, fill };
}

test('events go on in the order sent, whatever the order of their verdicts', () => {
  const { passed, refused, fill } = start();
  const [first, forged, third, , fifth] = fill();
  fifth.checked(undefined);
  third.checked(undefined);
  forged.checked(BAD_SIGNATURE);
  expect([passed, refused]).toEqual([[], []]);
  first.checked(undefined);
  expect(passed.map(({ event }) => event.id)).toEqual(['0', '2']);
  expect(refused).toEqual([[forged.event, BAD_SIGNATURE]]);
});

test('good signatures widen the window, and one bad one narrows it for good and sets the sender apart', () => {
  const { sender, passed, fill } = start();
  const rounds = [undefined, undefined, BAD_SIGNATURE, undefined, undefined].map((verdictOfFirst) => {
    const flow = sender.verifyFlow;
    const sent = fill();
    for (const [i, submission] of sent.entries()) submission.checked(i === 0 ? verdictOfFirst : undefined);
    for (const submission of passed.splice(0)) submission.answer('');
    return [flow, sent.length];
  });
  expect(rounds).toEqual([
    [COMMUNITY, 16],
    [COMMUNITY, 32],
    [COMMUNITY, 64],
    [SUSPECTS, 16],
    [SUSPECTS, 16],
  ]);
  expect(sender.idle).toBe(true);
});
