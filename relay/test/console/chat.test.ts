import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { outcomeTags, requestTags } from '../../client/approvals.ts';
import { publishAll } from '../support/acceptance.ts';
import { press } from '../support/browser.ts';
import { SEALED, team } from '../workspace/team.ts';
import { name } from './forms.ts';
import { card, follow, post, SOON, say, sees, stage } from './support.ts';

const world = stage({ MERIDIAN_CONSUMERS: 'feed,workflows' });
const h = ['h', 'general'];

const texts = (page: Page) => page.locator('article .text').allInnerTexts();
const inMenu = (page: Page, name: string) => page.getByRole('navigation').getByRole('link', { name });
const topOf = async (page: Page, text: string) => Math.round((await post(page, text).boundingBox())?.y ?? Number.NaN);

async function office() {
  const people = await team(world.deployment);
  await people.owner.create('general');
  await name({ Ann: people.ann, Bob: people.bob });
  return people;
}

/** Lets a test lose what a page sends or is sent, and cut its connection. */
async function failingNetwork(page: Page) {
  const network = { loses: '' as '' | 'requests' | 'answers', cut: () => {} };
  await page.routeWebSocket(/./, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((message) => network.loses !== 'requests' && server.send(message));
    server.onMessage((message) => network.loses !== 'answers' && socket.send(message));
    network.cut = () => void socket.close();
  });
  await page.reload();
  await page.locator('.composer textarea').waitFor();
  return network;
}

test("messages and edits stand in the relay's order, live and after a reload, and an erasure takes one away", async () => {
  const { community, owner, ann, bob } = await office();
  const page = await world.open(community, 'channels/general', bob.key);
  await sees(page, 'No messages yet');
  const now = nowSeconds();
  const question = ann.sign(9, [h], 'Question', now + 30);
  const answer = owner.sign(9, [h], 'Answer', now - 30);
  await publishAll(ann.client, question);
  await publishAll(owner.client, answer);
  await publishAll(ann.client, ...['1', '2', '3', '4'].map((step) => ann.sign(9, [h], step, now)));
  await publishAll(
    owner.client,
    ...[1, 2, 3, 4, 5, 6].map((n) => owner.sign(40_003, [h, ['e', answer.id]], `**Answer** ${n}`, now)),
  );
  const right = ['Question', 'Answer 6', '1', '2', '3', '4'];
  await expect.poll(() => texts(page), SOON).toEqual(right);
  await page.reload();
  await expect.poll(() => texts(page), SOON).toEqual(right);
  await owner.call('banevent', question.id);
  await expect.poll(() => texts(page), SOON).toEqual(right.slice(1));
});

test('what is typed stays in its room, and arrives once whatever the network loses', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await ann.create('secret', SEALED);
  const page = await world.open(community, 'channels', ann.key);
  const network = await failingNetwork(page);
  const field = page.locator('.composer textarea');
  await field.pressSequentially('For your');
  await owner.create('general', [], ann);
  await inMenu(page, 'general').waitFor();
  await page.keyboard.type(' eyes');
  await page.reload();
  expect([page.url().endsWith('/channels/secret'), await field.inputValue()]).toEqual([true, 'For your eyes']);
  await sees(page, 'No messages yet');

  for (const loses of ['requests', 'answers'] as const) {
    network.loses = loses;
    await say(page, `Lost ${loses}`);
    await say(page, 'Again');
    await sees(page, 'Sending…');
    await page.goto('about:blank');
    network.loses = '';
    await page.goBack();
    await post(page, `Lost ${loses}`).waitFor();
    await page.getByText('Sending…').first().waitFor({ state: 'detached' });
  }
  const all = ['Lost requests', 'Again', 'Lost answers', 'Again'];
  await expect.poll(() => texts(page), SOON).toEqual(all);

  await owner.call('disallowkind', 9);
  await say(page, 'Refused');
  await inMenu(page, 'general').click();
  await inMenu(page, 'Not sent').click();
  await page.reload();
  await sees(card(page, 'Drafts and unsent messages'), 'Not sent. Kind 9 is not accepted here.');
  await owner.call('allowkind', 9);
  await press(page, 'Try again');
  await expect.poll(async () => (await ann.messages('secret')).length, SOON).toBe(5);
  expect(await ann.messages('general')).toEqual([]);
});

test('the same words after a reload are a message of their own', async () => {
  const { community, ann } = await office();
  const page = await world.open(community, 'channels/general', ann.key);
  await page.clock.setFixedTime(Date.now());
  for (const count of [1, 2, 3]) {
    await page.reload();
    await say(page, 'Yes');
    await expect.poll(async () => (await ann.messages('general')).length, SOON).toBe(count);
  }
});

test('two tabs whose clocks differ post a message once', async () => {
  const { community, ann } = await office();
  const page = await world.open(community, 'channels/general', ann.key);
  const other = await page.context().newPage();
  await other.addInitScript('{ const now = Date.now; Date.now = () => now() + 2000; }');
  await other.goto(page.url());
  for (const tab of [other, page]) await sees(tab, 'No messages yet');
  const said = ['One', 'Two', 'Three'];
  for (const text of said) {
    await say(page, text);
    await post(other, text).first().waitFor();
  }
  for (const tab of [other, page]) await tab.locator('.unsent').first().waitFor({ state: 'detached' });
  expect((await ann.messages('general')).map(({ content }) => content).sort()).toEqual(said.sort());
});

test('the up arrow leaves an open edit as it is', async () => {
  const { community, ann } = await office();
  await ann.post(9, [h], 'First words');
  const page = await world.open(community, 'channels/general', ann.key);
  await post(page, 'First words').waitFor();
  const [field, editor] = [page.getByLabel('Message #general'), page.getByLabel('Edit the message')];
  await field.press('ArrowUp');
  await editor.fill('Better words');
  await field.press('ArrowUp');
  await field.fill('Next');
  expect(await editor.inputValue()).toBe('Better words');
});

test('a message that waited too long to be taken is dated anew, unless it had arrived', async () => {
  const { community, owner, ann } = await office();
  const page = await world.open(community, 'channels/general', ann.key);
  const old = nowSeconds() - 120;
  const arrived = await ann.post(9, [h], 'Arrived', old);
  await owner.call('changesettings', { limits: { maxChannelPastSeconds: 60 } });
  for (const [at, entry] of [{ text: 'Arrived', event: arrived }, { text: 'Waited' }].entries()) {
    const rest = {
      id: `${at}`,
      at,
      place: { channel: 'general' },
      mentions: {},
      files: [],
      notify: [],
      links: [],
      createdAt: old,
    };
    const item = [`meridian:outbox:${ann.pubkey}:${at}`, JSON.stringify({ ...rest, ...entry })];
    await page.evaluate(`localStorage.setItem(...${JSON.stringify(item)})`);
  }
  await page.reload();
  await expect.poll(() => texts(page), SOON).toEqual(['Arrived', 'Waited']);
});

test('files that are picked, pasted and dropped keep their own states through a thread, Enter and a reload', async () => {
  const { community, owner, ann } = await office();
  const root = await owner.post(9, [h], 'Topic');
  await owner.call('changesettings', { limits: { maxBlobBytes: 1 << 20 } });
  const page = await world.open(community, 'channels/general', ann.key, { acceptDownloads: true });
  const file = (name: string, buffer = Buffer.from(name)) => ({ name, mimeType: 'text/plain', buffer });
  await page
    .locator('input[type=file]')
    .setInputFiles([file('large.txt', Buffer.alloc(2 << 20, 'a')), file('small.txt')]);
  await sees(page.getByRole('listitem').filter({ hasText: 'small.txt' }), '9 B');
  await page.locator('.files .failure').waitFor();
  await press(page, 'Remove large.txt');

  await page.route('**/upload', (route) => route.abort());
  await page.evaluate(`for (const [name, type, Sort, field] of [['pasted', 'paste', ClipboardEvent, 'clipboardData'], ['dropped', 'drop', DragEvent, 'dataTransfer']]) {
    const data = new DataTransfer();
    data.items.add(new File([name], name + '.txt', { type: 'text/plain' }));
    document.querySelector('textarea').dispatchEvent(new Sort(type, { [field]: data, bubbles: true, cancelable: true }));
  }`);
  await page.locator('textarea').fill('Three files');
  await page.goto(`${page.url()}/${root.id}`);
  await follow(page, 'Back to #general');
  await page.getByLabel('Message #general').press('Enter');
  await sees(page.locator('.unsent'), 'Uploading…');
  await page.reload();
  await page.unroute('**/upload');
  await expect
    .poll(() => post(page, 'Three files').locator('.attachment bdi').allInnerTexts(), SOON)
    .toEqual(['small.txt', 'pasted.txt', 'dropped.txt']);

  // However long the page has been open, a click gets a link that is new.
  const [link, download] = [page.waitForRequest('**/media/link/*'), page.waitForEvent('download')];
  await page.getByRole('button', { name: 'pasted.txt' }).click();
  await link;
  expect(Buffer.concat(await (await (await download).createReadStream()).toArray()).toString()).toBe('pasted');
});

test('a mention, a reply and a direct message are counted, and reading them on one device clears the other', async () => {
  const { community, ann, bob } = await office();
  const [writer, laptop, phone] = await Promise.all([
    world.open(community, 'channels/general', ann.key),
    world.open(community, 'inbox', bob.key),
    world.open(community, '', bob.key),
  ]);
  await bob.post(9, [h], 'Earlier');
  await writer.locator('textarea').pressSequentially('Hello @b');
  await writer.getByRole('option', { name: 'Bob' }).waitFor();
  await writer.keyboard.press('Enter');
  await writer.keyboard.press('Enter');
  await post(writer, 'Hello @Bob').waitFor();
  await writer.keyboard.press('ArrowUp');
  await writer.getByLabel('Edit the message').pressSequentially(', `ok`?');
  await writer.keyboard.press('Enter');
  await sees(card(laptop, 'Mentions and replies'), 'Hello @Bob, ok?');
  await inMenu(phone, 'general 1 unread, for you').waitFor();

  await writer.keyboard.press('Control+k');
  await writer.keyboard.type('bo');
  await writer.getByRole('option', { name: /^Bob/ }).waitFor();
  await writer.keyboard.press('Enter');
  await writer.getByLabel('Message Bob').waitFor();
  await say(writer, 'In private');
  await inMenu(phone, 'Online Ann 1 unread').waitFor();

  await follow(laptop, 'Open in #general');
  await sees(laptop.locator('.divider.new + article'), 'Hello @Bob');
  await inMenu(phone, 'general 1 unread').waitFor({ state: 'detached' });
  await phone.reload();
  await inMenu(phone, 'Ann 1 unread').waitFor();
  expect(await inMenu(phone, 'unread').count()).toBe(1);
});

test('a long channel scrolls both ways in bounded memory, keeps its place, and opens at a linked message', async () => {
  const { community, owner, ann } = await office();
  const notes = Array.from({ length: 320 }, (_, i) => owner.sign(9, [h], `Note ${i}.`));
  await publishAll(owner.client, ...notes);
  const reply = await ann.post(9, [h, ['e', notes[100].id, '', 'root']], 'A needle');
  const page = await world.open(community, 'channels/general', owner.key);
  const network = await failingNetwork(page);
  const scroll = (top: number) =>
    page
      .locator('.scroller')
      .first()
      .evaluate((box, to) => box.scrollTo(0, to), top);
  const reach = (top: number, text: string) =>
    expect.poll(() => scroll(top).then(() => post(page, text).count()), { ...SOON, interval: 100 }).toBe(1);
  await post(page, 'Note 319.').waitFor();

  network.loses = 'requests';
  await scroll(0);
  const [first] = await texts(page);
  const place = await topOf(page, first);
  await owner.post(40_003, [h, ['e', notes[319].id]], 'Mended while away');
  network.loses = '';
  network.cut();
  await expect.poll(async () => (await texts(page)).indexOf(first), SOON).toBeGreaterThan(0);
  await post(page, 'Mended while away').waitFor();
  expect(Math.abs((await topOf(page, first)) - place)).toBeLessThanOrEqual(1);

  await reach(0, 'Note 0.');
  expect(await texts(page)).toEqual(notes.slice(0, 200).map(({ content }) => content));
  await ann.post(9, [h], 'The last');
  await reach(1e6, 'The last');
  expect(await texts(page)).toHaveLength(200);

  await page.goto(`${page.url()}?at=${reply.id}`);
  await sees(card(page, 'Thread').locator('.linked'), 'A needle');
  await follow(page, 'Back to #general');
  await expect
    .poll(
      () =>
        post(page, 'Note 100.')
          .boundingBox()
          .then((box) => box.y > 0 && box.y < 600),
      SOON,
    )
    .toBe(true);
  // The last message may have been left before it counted as read.
  await page.getByRole('button', { name: /^(Go to the newest|New messages)$/ }).click();
  await post(page, 'The last').waitFor();
});

test('replies are counted when one answer cannot hold them, and a busy thread crowds out no other', async () => {
  const { community, owner } = await office();
  await owner.call('changesettings', { limits: { maxLimit: 20 } });
  const counts = { Quiet: 3, Lively: 19, Busy: 30 };
  for (const [text, length] of Object.entries(counts)) {
    const root = await owner.post(9, [h], text);
    const replies = Array.from({ length }, (_, i) => owner.sign(9, [h, ['e', root.id, '', 'root']], `Reply ${i}`));
    await publishAll(owner.client, ...replies);
  }
  const page = await world.open(community, 'channels/general', owner.key);
  const shown = () => page.locator('article .replies a').allInnerTexts();
  await expect.poll(shown, SOON).toEqual(['3 replies', '19 replies', '30 replies']);
});

test("a workflow's approval is a card, a moderator pins, and the keyboard reaches a message's tools", async () => {
  const { community, owner } = await office();
  const steps =
    '[{id: ask, action: request_approval, from: any, message: Ship it?}, {id: done, action: send_message, text: Shipped}]';
  await owner.call('applyworkflow', `name: Ship\ntrigger: {on: message_posted}\nsteps: ${steps}`, {
    channel: 'general',
  });
  const page = await world.open(community, 'channels/general', owner.key);
  await say(page, 'Release');
  await press(post(page, 'Ship it?'), 'Approve');
  await sees(post(page, 'Ship it?'), 'Approved by');
  await sees(post(page, 'Shipped'), 'workflow');

  await page.getByRole('log').focus();
  for (const key of ['ArrowUp', 'Tab', 'Enter', 'Tab', 'Enter']) await page.keyboard.press(key, { delay: 50 });
  await sees(post(page, 'Shipped'), '👍 1');
  await press(post(page, 'Shipped'), 'More');
  await press(page, 'Pin to the channel');
  await sees(post(page, 'Shipped'), 'Pinned');
  await press(page, 'Pinned messages');
  await sees(page.getByRole('dialog'), 'Shipped');
});

test("two tabs share a draft and send it once, slow mode only delays, and an agent's request takes an answer", async () => {
  const { community, owner, ann, stranger: agent } = await office();
  await owner.call('setslowmode', 'general', 1);
  const page = await world.open(community, 'channels/general', ann.key);
  const other = await page.context().newPage();
  await other.goto(page.url());
  await page.locator('textarea').fill('Shared');
  await expect.poll(() => other.locator('textarea').inputValue(), SOON).toBe('Shared');
  await other.locator('textarea').press('Enter');
  for (const text of ['Second', 'Third']) await say(other, text);
  await expect.poll(() => texts(page), SOON).toEqual(['Shared', 'Second', 'Third']);

  const { code } = await owner.call('createinvite', { class: 'agent', kinds: [9, 40_003] });
  await agent.http('/api/invites/claim', { code });
  const terms = { title: 'rm -r build', approvers: [ann.pubkey], expires: nowSeconds() + 600 };
  const request = await agent.post(9, [h, ...requestTags(terms)], 'May I?');
  await sees(post(page, terms.title), /^agent$/);
  await press(page, 'Deny');
  await expect
    .poll(() => owner.client.query({ kinds: [7] }), SOON)
    .toMatchObject([{ pubkey: ann.pubkey, content: '-' }]);
  await agent.post(40_003, [h, ['e', request.id], ...outcomeTags({ outcome: 'denied', by: ann.pubkey })], 'No');
  await sees(other, 'Denied by Ann');
  expect(await owner.messages('general')).toHaveLength(4);
});
