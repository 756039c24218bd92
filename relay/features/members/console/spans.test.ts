import { expect, test } from 'vitest';
import { tracksOf } from './spans.ts';

function spans(...rows: [role: string, since: number, until?: number, channel?: string][]) {
  const date = (time?: number) => (time ? new Date(time).toISOString() : null);
  const grants = rows.map(([role, since, until, channel = null], row) => ({
    ...{ row, role, channel, subject: 'key', since: date(since), until: date(until) },
  }));
  return tracksOf(grants as never).flatMap((track) =>
    track.spans.map(({ grant, from, to }) => `${grant.role} ${from}-${to}`),
  );
}

test('a lower role lies under a higher one, and a higher one does not come back', () => {
  expect(spans(['member', 1], ['admin', 2, 3])).toEqual(['member 1-Infinity', 'admin 2-3']);
  expect(spans(['admin', 1], ['member', 2, 3])).toEqual(['admin 1-2', 'member 2-3']);
});

test('a removal from the community ends channel rows, and voids one that has not started', () => {
  const rows = spans(['member', 1], ['guest', 2, 9, 'a'], ['admin', 7], ['removed', 4], ['member', 5]);
  expect(rows).toEqual(['member 1-4', 'member 5-Infinity', 'guest 2-4']);
});

test('a ban lasts until it is lifted, and leaves the role', () => {
  expect(spans(['member', 1], ['banned', 2], ['unbanned', 3])).toEqual(['member 1-Infinity', 'banned 2-3']);
});
