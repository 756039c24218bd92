import { expect, test } from 'vitest';
import { press } from '../support/browser.ts';
import { team } from '../workspace/team.ts';
import { name, row } from './forms.ts';
import { card, SOON, sees, stage } from './support.ts';

const world = stage();

test('an admin bans the top writers, purges them, and blocks a range', async () => {
  const { community, owner, ann, bob } = await team(world.deployment, 'open');
  await name({ Ann: ann, Bob: bob });
  for (const person of [ann, bob]) await person.post(1);
  const notesOf = ({ pubkey }) => owner.client.query({ authors: [pubkey], kinds: [1] });
  const page = await world.open(community, 'top', owner.key);
  const writer = (called: string) => row(card(page, 'Writers'), called);
  const dialog = page.getByRole('dialog');

  await press(writer('Ann'), 'Ban');
  await dialog.getByLabel(/Also erase/).check();
  await press(dialog, 'Ban now');
  await expect.poll(() => notesOf(ann), SOON).toEqual([]);

  await press(writer('Bob'), 'Ban');
  await press(dialog, 'Ban now');
  await sees(writer('Bob'), 'banned');
  expect(await notesOf(bob)).toHaveLength(1);
  await press(writer('Bob'), 'Purge');
  await press(dialog, 'Purge now');
  await expect.poll(() => notesOf(bob), SOON).toEqual([]);

  await press(card(page, 'Addresses'), 'Block');
  await dialog.getByLabel('Address or range').fill('192.0.2.0/24');
  await press(dialog, 'Block now');
  await sees(card(page, 'Blocked addresses'), '192.0.2.0/24');
  await press(card(page, 'Blocked addresses'), 'Lift');
  await sees(page, 'No address is blocked');
});
