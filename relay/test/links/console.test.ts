import { expect, test, vi } from 'vitest';
import { ask, name, row, visit } from '../console/forms.ts';
import { post, say, sees, stage } from '../console/support.ts';
import { press } from '../support/browser.ts';
import { eventually } from '../support/consumers.ts';
import { ALLOW, makeChannel, type Site, site } from './support.ts';

vi.setConfig({ testTimeout: 120_000 });
const world = stage({ ...ALLOW, MERIDIAN_CONSUMERS: 'none' });

const open = ({ community, owner }: Site) => world.open(community, 'links', owner.key);

test('two owners share a channel, see who is from the other side, and end it', async () => {
  const [a, b] = await Promise.all([site(world.deployment), site(world.deployment)]);
  await Promise.all([makeChannel(a, 'joint'), name({ '<b>Bea</b>': b.owner })]);
  const [ours, theirs] = await Promise.all([open(a), open(b)]);
  await ask(ours, 'Offer a channel', { Channel: 'joint', 'The other community': b.url });
  await ask(theirs, 'Accept an offer', { Offer: 'not one' }, 'offer');
  const offer = new URL(await ours.getByLabel('Offer to send').inputValue());
  expect(offer.host).toBe(new URL(ours.url()).host);
  // Only the browser knows where that name leads.
  await ask(theirs, 'Accept an offer', { Offer: a.url + offer.hash });
  await sees(row(ours, b.address), 'live');

  for (const page of [ours, theirs]) await visit(page, 'channels/joint');
  await sees(ours, `Shared with ${b.address}`);
  await say(theirs, 'Hello from over here');
  await sees(post(ours, 'Hello from over here'), `from ${b.address}`);
  await sees(post(ours, 'Hello from over here'), '<b>Bea</b>');

  for (const page of [ours, theirs]) await visit(page, 'links');
  await ask(row(theirs, a.address), 'End');
  await sees(row(ours, b.address), 'ended');
});

test('an owner adds a link, sees its state and its last error, pauses it and removes it', async () => {
  const [here, there] = await Promise.all([site(world.deployment, 'open'), site(world.deployment, 'open')]);
  const note = await there.ann.post(1);
  const page = await open(here);
  await ask(page, 'Add a link', { 'The other relay': there.url, Filter: '{kinds' }, 'must be a JSON object');
  await ask(page, 'Add a link', { 'The other relay': there.url, Filter: '{"kinds":[1]}' });
  const link = row(page, there.address);
  await sees(link, '1 / 0');
  expect(await here.ann.client.query({ kinds: [1] })).toEqual([note]);
  there.cut();
  await sees(link, 'retrying');
  await sees(link, 'The connection to');
  await press(link, 'Pause');
  await sees(link, 'paused');
  await ask(link, 'Remove');
  await eventually(async () => expect(await here.owner.call('listlinks')).toEqual([]));
});
