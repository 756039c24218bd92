import { expect, test } from 'vitest';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { useDeployment } from '../support/acceptance.ts';
import { archiveBefore, archivedTexts, countArchived, DAY, settled } from '../support/archive.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { storeUnsigned } from '../support/unsigned.ts';
import { team } from '../workspace/team.ts';
import { commandsOf, unsigned } from './support.ts';

// Nothing is archived until workflows and push have seen it.
const d = useDeployment('auto', { MERIDIAN_CONSUMERS: 'archive,workflows,push' });
const key = newKey();
const ago = (days: number) => nowSeconds() - days * DAY;

test('a kind has an age of its own, shorter or longer than the rest, hot or archived', async () => {
  const c = await d.community();
  const { json, scan } = commandsOf(d, c);
  const client = await c.connect();
  const sign = (kind: number, days: number) =>
    key.sign({ kind, created_at: ago(days), tags: kind === 1059 ? [['p', key.pubkey]] : [] });
  const kept = [sign(7, 1), sign(6, 8), sign(6, 20), sign(1, 40), sign(1, 90), sign(0, 100)];
  const gone = [sign(7, 5), sign(7, 15), sign(1059, 5), sign(1059, 15), sign(6, 35), sign(6, 95)];
  for (const event of [...kept, ...gone]) expect(await client.publish(event)).toMatchObject({ ok: true });
  await archiveBefore(d, c, ago(10));
  const stillHot = sign(1, 50);
  await json('archive', 'set', '--hot', 'forever');
  await client.publish(stillHot);

  const ages = ['--keep', '30d', '--keep-kind', '7,1059=3d', '--keep-kind', '1=forever'];
  expect((await json('archive', 'set', ...ages)).keepKinds).toEqual([
    { kind: 1, days: 'forever' },
    { kind: 7, days: 3 },
    { kind: 1059, days: 3 },
  ]);
  await settled(d, c);
  expect((await scan({ authors: [key.pubkey] })).sort()).toEqual(idsOf([...kept, stillHot]).sort());
  expect(idsOf(await archivedTexts(d, c)).sort()).toEqual(idsOf(kept.slice(2, 5)).sort());
  expect((await client.publish(gone[0])).message).toBe('invalid: this community keeps events of kind 7 for 3 days');
  expect(await client.publish(sign(1, 200))).toMatchObject({ ok: true });

  await json('archive', 'set', '--keep-kind', '1=default');
  await settled(d, c);
  expect(await scan({ kinds: [1] })).toEqual([]);
});

test('the oldest go until the rest fit a size, hot or archived, past state and kinds that are kept for ever', async () => {
  const c = await d.community();
  const { json, scan } = commandsOf(d, c);
  const large = (days: number, kind = 1) =>
    unsigned(key.pubkey, 1, { kind, created_at: ago(days), content: 'x'.repeat(60_000) })[0];
  const notes = Array.from({ length: 30 }, (_, n) => large(n + 1));
  // More than one turn looks at, and all older than what is to go.
  const spared = [...unsigned(key.pubkey, 4200, { kind: 7, created_at: ago(200) }), large(300, 30_023)];
  await storeUnsigned(
    d,
    c,
    0,
    notes.filter((_, n) => n % 2 === 0),
  );
  await archiveBefore(d, c, ago(10));
  await json('archive', 'set', '--hot', 'forever');
  await storeUnsigned(d, c, 0, [...notes.filter((_, n) => n % 2 === 1), ...spared]);
  expect(await countArchived(d, c)).toBe(10);

  expect(await json('archive', 'set', '--keep-size', '3MB', '--keep-kind', '7=forever')).toMatchObject({ keepMb: 3 });
  await settled(d, c);
  const bytes = (events) => events.reduce((sum, event) => sum + serializeEvent(event).length, 0);
  const fitting = Math.floor((3 * 2 ** 20 - bytes(spared)) / bytes([notes[0]]));
  expect(fitting).toBeLessThan(27);
  expect(await scan({ kinds: [1] })).toEqual(idsOf(notes.slice(0, fitting)));
  expect(await scan({ kinds: [7, 30_023] })).toHaveLength(spared.length);
});

test('events that are never erased take half of a size at most, however many come', async () => {
  const c = await d.community();
  const { json, scan } = commandsOf(d, c);
  const large = (days: number, kind: number) =>
    unsigned(key.pubkey, 1, { kind, created_at: ago(days), tags: [['d', `${days}`]], content: 'x'.repeat(60_000) })[0];
  const many = (count: number, kind: number) => Array.from({ length: count }, (_, n) => large(n + 1, kind));
  const notes = many(12, 1);
  for (const events of [[...notes, ...many(20, 30_023)], many(20, 7)]) {
    await storeUnsigned(d, c, 0, events);
    await json('archive', 'set', '--keep-size', '1MB', '--keep-kind', '7=forever');
    await settled(d, c);
    expect(await scan({ kinds: [1] })).toEqual(idsOf(notes.slice(0, 8)));
  }
  expect(await scan({ kinds: [7, 30_023] })).toHaveLength(40);
});

test('only an owner sets them, and a mistake changes nothing', async () => {
  const { community, owner, ann } = await team(d);
  await owner.call('addgrant', ann.pubkey, 'admin');
  const limits = { keepKinds: [{ kind: 7, days: 30 }], keepMb: 500 };
  expect((await ann.rpc('setretention', limits)).error).toMatch(/^restricted/);
  await owner.call('setretention', limits);
  expect((await owner.rpc('setretention', { keepKinds: [{ kind: 0, days: 1 }] })).error).toContain('current state');
  const mistakes = [
    ['--keep-kind', '7'],
    ['--keep-kind', '3=1d'],
    ['--keep-kind', '7=0d'],
    ['--keep-size', '20'],
  ];
  const answers = await Promise.all(
    mistakes.map((args) => commandsOf(d, community).attempt('archive', 'set', ...args)),
  );
  expect(answers.map(({ status }) => status)).toEqual([2, 2, 2, 2]);
  expect(await ann.call('getretention')).toMatchObject(limits);
  await owner.call('setretention', { keepKinds: [{ kind: 7, days: 'default' }], keepMb: 'unlimited' });
  expect(await ann.call('getretention')).toEqual({ hotDays: 'forever', keepDays: 'forever' });
});
