import { expect, test } from 'vitest';
import type { Grant, Role } from '../../../schema/grants.ts';
import { held, holdingOf } from './rows.ts';

type Terms = [role: Role, since: number, until?: number];

const rowsOf = (...terms: Terms[]) =>
  terms.map(
    ([role, since, until = null], i) =>
      ({ scope: 0, seq: 10 * (i + 1), subject: 'key', granter: 'owner', role, since, until }) as Grant,
  );

function at(rows: Grant[], times: number[], voided?: Grant) {
  return times.map((time) => holdingOf(rows, time, voided)).map((each) => `${each?.grant.role} ${each?.state}`);
}

test('no rows hold nothing', () => {
  expect([holdingOf(undefined, 5), holdingOf([], 5), held(undefined)]).toEqual([undefined, undefined, undefined]);
});

test('a grant holds from its start up to, but not at, its end', () => {
  const rows = rowsOf(['member', 10, 20]);
  expect(at(rows, [9, 10, 19, 20])).toEqual(['member not yet', 'member held', 'member held', 'member expired']);
  expect([9, 10, 20].map((time) => held(holdingOf(rows, time)))).toEqual([undefined, rows[0], undefined]);
});

test('the row that started last decides, and of two that start together, the one recorded last', () => {
  expect(at(rowsOf(['guest', 10], ['admin', 20]), [15, 20])).toEqual(['guest held', 'admin held']);
  expect(at(rowsOf(['admin', 10], ['guest', 10]), [10])).toEqual(['guest held']);
});

test('a grant voids the earlier ones that would start after it, even once it has ended', () => {
  expect(at(rowsOf(['admin', 20], ['guest', 10]), [15, 20])).toEqual(['guest held', 'guest held']);
  expect(at(rowsOf(['admin', 20], ['member', 10, 15]), [20])).toEqual(['member expired']);
});

test('what a key takes for itself voids only what it took before', () => {
  const [decided, taken] = rowsOf(['guest', 20], ['member', 10]);
  const own = (row: Grant) => ({ ...row, granter: 'key' });
  expect(at([decided, own(taken)], [15, 20])).toEqual(['member held', 'guest held']);
  expect(at([own(decided), own(taken)], [20])).toEqual(['member held']);
});

test('a promotion that expires gives way to the lower role from before', () => {
  const rows = rowsOf(['member', 0], ['moderator', 10, 40], ['admin', 20, 30]);
  expect(at(rows, [25, 30, 40])).toEqual(['admin held', 'moderator held', 'member held']);
});

test('a demotion or an end date that expires brings nothing back', () => {
  expect(at(rowsOf(['member', 0], ['guest', 10, 20]), [20])).toEqual(['guest expired']);
  expect(at(rowsOf(['member', 0], ['member', 10, 20]), [20])).toEqual(['member expired']);
  expect(at(rowsOf(['member', 0], ['guest', 10, 20], ['admin', 15, 30]), [30])).toEqual(['admin expired']);
});

test('a removal voids earlier rows, even those that start after it', () => {
  expect(at(rowsOf(['member', 0], ['admin', 50], ['removed', 10]), [10, 60])).toEqual(Array(2).fill('removed removed'));
});

test('a row after a removal holds, and its end revives nothing from before', () => {
  const rows = rowsOf(['guest', 0], ['removed', 10], ['member', 20, 30]);
  expect(at(rows, [15, 20, 30])).toEqual(['member not yet', 'member held', 'member expired']);
});

test('a removal from the community voids the rows recorded before it, and no others', () => {
  const rows = rowsOf(['member', 0], ['admin', 5, 8]);
  const removal = (seq: number) => ({ role: 'removed', seq }) as Grant;
  expect(at(rows, [6, 9], removal(5))).toEqual(['admin held', 'member held']);
  expect(at(rows, [6, 9], removal(15))).toEqual(['admin held', 'admin expired']);
  expect(at(rows, [6], removal(25))).toEqual(['removed removed']);
});

test("the later of a scope's own removal and the community's counts", () => {
  const rows = rowsOf(['member', 0], ['removed', 5]);
  expect(holdingOf(rows, 9, { role: 'removed', seq: 5 } as Grant)?.grant).toBe(rows[1]);
});

test('a ban ends by its own row or its date, and a newer one replaces it', () => {
  expect(held(holdingOf(rowsOf(['banned', 0], ['unbanned', 5]), 9))).toBeUndefined();
  expect(at(rowsOf(['banned', 0], ['unbanned', 5], ['banned', 6]), [9])).toEqual(['banned held']);
  expect(at(rowsOf(['banned', 0], ['banned', 5, 8]), [7, 8])).toEqual(['banned held', 'banned expired']);
});
