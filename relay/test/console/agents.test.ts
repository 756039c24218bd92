import { expect, test } from 'vitest';
import { press } from '../support/browser.ts';
import { team } from '../workspace/team.ts';
import { card, SOON, sees, stage } from './support.ts';

const on = stage();

test('a member adds an agent, sees its access, tools and acts, changes it and stops it; staff see every one', async () => {
  const { community, owner, ann, stranger: agent, person } = await team(on.deployment);
  for (const id of ['help', 'news']) await ann.create(id);
  const page = await on.open(community, 'agents', ann.key);
  await press(page, 'Add an agent');
  await page.getByLabel('Add a channel').selectOption('help');
  await press(page, 'Create its invite');
  const code = (await page.getByLabel('Invite link').inputValue()).split('/').at(-1) as string;
  await agent.post(28_934, [['claim', code]]);
  await agent.post(0, [], JSON.stringify({ name: 'Helper', tools: ['read_channel'] }));
  await agent.post(9, [['h', 'help']], 'How can I help?');
  for (const text of ['Helper', '#help', 'read_channel']) await sees(card(page, 'Your agents'), text);
  await sees(card(page, 'Recent acts'), 'How can I help?');

  await press(page, 'Change');
  await page.getByLabel('Add a channel').selectOption('news');
  await page.getByLabel('#news', { exact: true }).selectOption('read');
  await press(page, 'Save');
  await sees(page, '#help, #news (read only)');
  await press(page, 'Stop');
  await sees(page, 'stopped');
  expect((await agent.http('/query', [{ kinds: [9] }])).status).toBe(403);
  await press(page, 'Resume');
  await expect.poll(async () => (await agent.http('/query', [{ kinds: [9] }])).status, SOON).toBe(200);

  const staff = await on.open(community, 'agents', owner.key);
  await staff.getByRole('button', { name: 'Install an app' }).click();
  await staff.getByLabel('public key').fill((await person()).pubkey);
  await staff.getByLabel('It may use').selectOption('all');
  await staff.getByRole('button', { name: 'Install', exact: true }).click();
  for (const text of ['Helper', 'An app', 'not confined']) await sees(card(staff, 'Agents and apps'), text);
});
