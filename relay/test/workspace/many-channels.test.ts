import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { newestFirst, publishAll, useDeployment } from '../support/acceptance.ts';
import { idsOf } from '../support/keys.ts';
import { SEALED, team } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

/** Old events that Bob may read, under many newer ones in a channel that only Ann may. */
async function buried() {
  const { ann, bob } = await team(deployment);
  await ann.create('quiet', SEALED, bob);
  await ann.create('lobby');
  await ann.create('busy', SEALED);
  const old = nowSeconds() + 60;
  const message = ann.sign(9, [['h', 'quiet']], '', old);
  const readable = [
    message,
    ann.sign(9, [['h', 'lobby']], '', old + 1),
    ann.sign(9, [], '', old + 2),
    ann.sign(7, [['e', message.id]], '+', old + 3),
    ann.sign(7, [['h'], ['e', message.id]], '+', old + 4),
    ann.sign(10_002, [['h', 'lobby']], '', old + 5),
  ];
  const busy = Array.from({ length: 600 }, (_, n) => ann.sign(n % 2 ? 9 : 7, [['h', 'busy']], '', old + 10 + n));
  await publishAll(ann.client, ...readable, ...busy);
  return { ann, bob, readable, busy, since: old };
}

test('a page is whole, whether it is read through the newest events or through the channels', async () => {
  const { ann, bob, readable, busy, since } = await buried();
  const expectPage = async (person, filter, events) =>
    expect(idsOf(await person.client.query({ since, limit: 8, ...filter }))).toEqual(
      idsOf(newestFirst(events).slice(0, 8)),
    );
  const many = (...ids) => ({ '#h': [...ids, ...Array.from({ length: 40 }, (_, n) => `unused-${n}`)] });

  await expectPage(bob, {}, readable);
  await expectPage(bob, { kinds: [9, 7] }, readable.slice(0, 5));
  await expectPage(ann, {}, busy);
  await expectPage(ann, many('busy', 'quiet'), busy);
  for (const person of [ann, bob]) {
    await expectPage(person, many('quiet'), [readable[0], readable[3], readable[4]]);
    await expectPage(person, many('lobby'), [readable[1], readable[5]]);
  }
  expect(await bob.client.count({ since })).toBe(readable.length);
});
