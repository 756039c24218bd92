import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { forge } from '../git/forge.ts';
import { press } from '../support/browser.ts';
import { freePort } from '../support/postgres.ts';
import { LOOPBACK, yamlOf } from '../support/workflows.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { ask, dialogOf, fillIn, name, row, visit } from './forms.ts';
import { card, follow, SOON, sees, stage } from './support.ts';

const world = stage({ ...LOOPBACK, MERIDIAN_CONSUMERS: 'workflows' });

const APPROVE = `# Ships a release
name: Release
trigger:
  on: webhook
steps:
  - id: ask
    action: request_approval
    from: any
    message: Ship {{trigger.version}}?
  - id: tell
    action: send_message
    text: Shipped {{trigger.version}}
`;

test('a workflow: one save after a lost answer, a new hook secret, approvals, the switch and a stale tab', async () => {
  const { community, owner, ann, bob } = await team(world.deployment);
  await owner.create('general', [], bob);
  const page = await world.open(community, 'workflows?new=1', ann.key);
  await page.getByLabel('YAML').fill(APPROVE);
  let lost = false;
  await page.route('**/', async (route) => {
    const request = route.request();
    if (lost || !request.postData()?.includes('applyworkflow')) return route.continue();
    lost = true;
    await community.call('/', { as: ann.key, body: request.postDataJSON() });
    return route.abort();
  });
  await press(page, 'Save');
  await sees(page, 'The relay cannot be reached');
  await press(page, 'Save');
  await ask(page, 'Replace the secret');
  const [{ id }, ...others] = await ann.call('listworkflows');
  expect(others).toEqual([]);
  const headers = { 'x-webhook-secret': await page.getByLabel('Hook secret').inputValue() };
  const hook = async (version: string) => (await community.call(`/hooks/${id}`, { body: { version }, headers })).status;

  const approver = await world.open(community, 'approvals', bob.key);
  await sees(approver, 'Nothing waits');
  expect([await hook('1.0'), await hook('2.0')]).toEqual([202, 202]);
  await ask(row(approver, 'Ship 1.0?'), 'Approve');
  await sees(approver, 'Ship 2.0?');
  const cli = (...args: string[]) => world.deployment.meridian(['workflow', ...args, '--host', community.host]);
  const [{ approval }] = JSON.parse((await cli('approvals', '--json')).stdout);
  expect((await owner.call('listapprovals'))[0]).toMatchObject({ message: 'Ship 2.0?', may_decide: true });
  await cli('approve', approval);
  await sees(approver, 'Nothing waits');
  const said = async () => (await owner.messages('general')).map(({ content }) => content).sort();
  await expect.poll(said, SOON).toEqual(['Shipped 1.0', 'Shipped 2.0']);
  expect((await bob.rpc('decideapproval', approval, false)).error).toMatch(/no such approval is open/);

  await press(page, 'Switch off');
  await expect.poll(() => page.getByLabel('YAML').inputValue(), SOON).toBe(`${APPROVE}enabled: false\n`);
  expect(await hook('3.0')).toBe(403);
  await press(page, 'Switch on');
  await expect.poll(() => page.getByLabel('YAML').inputValue(), SOON).toBe(APPROVE);

  await page.getByLabel('YAML').fill(APPROVE.replace('Release', 'Mine'));
  const { version } = await ann.call('applyworkflow', APPROVE.replace('Release', 'Theirs'), { id });
  await sees(page, `Version ${version} was saved while you were editing`);
  await press(page, 'Save');
  await press(dialogOf(page), 'Cancel');
  expect((await ann.rpc('applyworkflow', APPROVE, { id, version: version - 1 })).error).toMatch(
    /has been changed since/,
  );
  await visit(page, 'workflows?new=1');
  await page.getByLabel('Channel', { exact: true }).waitFor();
  await page.getByLabel('YAML').fill(APPROVE.replace('Release', 'Theirs'));
  await press(page, 'Save');
  await sees(page, 'has a workflow called “Theirs” already');
  expect(await ann.call('listworkflows')).toMatchObject([{ name: 'Theirs' }]);
});

test('a run whose step is being tried again says so', async () => {
  const { community, owner } = await team(world.deployment);
  await owner.create('general');
  const url = `http://127.0.0.1:${await freePort()}/`;
  const source = yamlOf({ on: 'webhook' }, [{ action: 'call_webhook', url }]);
  const { workflow_id: id } = await owner.call('applyworkflow', source, { channel: 'general' });
  const page = await world.open(community, `workflows/${id}`, owner.key);
  await ask(page, 'Run now');
  await sees(page, /A step has failed \d times?\. The next try is at/);
});

test('a repository: who reads it, pushing with nothing installed, changes, editing and deleting', async () => {
  const { community, owner, ann, init, stranger } = await forge(world.deployment, 'open');
  await Promise.all([owner.create('general'), ann.create('den', CLOSED_TO_OTHERS)]);
  const page = await world.open(community, 'repositories', ann.key);
  await press(page, 'New repository');
  await fillIn(dialogOf(page), { Name: 'tool', Channel: 'den' });
  await sees(dialogOf(page), 'Only the members of #den can read it');
  await fillIn(dialogOf(page), { Channel: 'general' });
  await sees(dialogOf(page), 'Anyone on the internet can read it');
  await press(page, 'Create');
  await sees(page, 'Nothing has been pushed yet');
  await sees(page, 'Anyone on the internet can read it');

  const work = await init();
  const commit = async (text: string) => {
    writeFileSync(join(work.path, 'notes.txt'), text);
    await work.git(['add', '.']);
    await work.git(['commit', '-qm', `Say ${text}`]);
  };
  await commit('one\n');
  await press(page, 'Make a push command');
  const [, header, address] =
    /^git -c "(.*)" push (\S+) HEAD$/.exec(await page.getByLabel('Push command').inputValue()) ?? [];
  await work.git(['-c', header, 'push', address, 'HEAD']);
  await sees(page, 'notes.txt');

  await commit('two\n');
  const helper = join(work.path, '.git', 'helper.mjs');
  writeFileSync(helper, (await community.call('/console/git-credential-meridian.js')).text);
  const env = { NOSTR_SECRET_KEY: Buffer.from(ann.key.secret).toString('hex') };
  await work.git(['push', address, 'HEAD'], { config: { 'credential.helper': `!node ${helper}` }, env });
  await follow(page, 'Commits');
  await row(page, 'Say two').getByRole('link').click();
  await expect.poll(() => page.locator('del, ins').allInnerTexts(), SOON).toEqual(['-one', '+two']);

  await page.goBack();
  await follow(page, 'Files');
  await fillIn(page, { Description: 'A tool' });
  await press(page, 'Save');
  await sees(page, 'Saved.');
  expect((await stranger.client.query({ kinds: [30_617] }))[0].tags).toEqual(
    expect.arrayContaining([
      ['h', 'general'],
      ['description', 'A tool'],
    ]),
  );
  await ask(page, 'Delete', { 'Type its name to confirm': 'tool' });
  await sees(page, 'No repositories yet');
  await work.refusal(['ls-remote', address]);
});

test('two people hear each other in a huddle, until one mutes or is removed', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await Promise.all([name({ Olga: owner, Ann: ann }), owner.create('den', CLOSED_TO_OTHERS, ann)]);
  // A browser takes only this name for secure without TLS. Its microphone is Chromium's own, which beeps.
  await world.deployment.meridian(['community', 'alias', community.host, 'localhost']);
  const url = `http://localhost:${world.deployment.relay.port}/#/huddle/den`;
  const first = await world.browser.open(url, { as: owner.key });
  await press(first, 'Join with sound');
  const second = await world.browser.open(url, { as: ann.key });
  await sees(card(second, 'Who is in it'), 'Olga');
  await press(second, 'Join with sound');
  // Another peer is shown as speaking by the level of what was decoded and played.
  await Promise.all([sees(row(second, 'Olga'), 'speaking'), sees(row(first, 'Ann'), 'speaking')]);
  await visit(first, 'people');
  await first.setViewportSize({ width: 390, height: 600 });
  await first.getByRole('button', { name: 'Menu' }).click({ trial: true });
  await press(first.getByRole('complementary', { name: 'Your huddle' }), 'Mute');
  await sees(row(second, 'Olga'), 'quiet');
  await owner.call('revokegrant', ann.pubkey, { channel: 'den' });
  await card(second, 'Who is in it').getByRole('alert').first().waitFor();
});
