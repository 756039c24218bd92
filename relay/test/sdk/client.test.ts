import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { unwrapEvent, wrapEvent } from 'nostr-tools/nip17';
import { createRumor, createSeal, createWrap } from 'nostr-tools/nip59';
import { expect, onTestFinished, test, vi } from 'vitest';
import { App } from '../../client/consumer.ts';
import * as sdk from '../../client/index.ts';
import { startProxy } from '../support/proxy.ts';
import { ROOT } from '../support/relay-process.ts';
import { SOON, workspace } from './support.ts';

const w = workspace();
const texts = ({ messages }: sdk.MessagePage) => messages.map(({ text }) => text);

test('it posts, pages, edits, reacts, replies, searches and deletes', async () => {
  const [ann, channel] = await Promise.all([w.member(), w.channel('Pages')]);
  const posted = [];
  for (const text of ['same', 'same', 'third']) posted.push(await sdk.post(ann, { channel, text }));
  for (const text of ['quince', 'pear', 'quince']) await sdk.edit(ann, posted[2], text);
  await sdk.react(w.owner, posted[2], '🎉');
  await sdk.post(w.owner, { channel, text: 'a reply', replyTo: posted[2] });
  const page = await sdk.readChannel(ann, channel, { limit: 2 });
  expect(page.messages[1]).toMatchObject({ text: 'quince', replies: [{ content: 'a reply' }] });
  expect([...page.messages[1].reactions.keys()]).toEqual(['🎉']);
  expect(await sdk.readChannel(ann, channel, { cursor: page.next })).toMatchObject({
    messages: [{ event: posted[0] }],
    next: undefined,
  });
  expect(texts(await sdk.readThread(ann, channel, posted[2].id))).toEqual(['quince', 'a reply']);
  expect(texts(await sdk.readMentions(ann))).toEqual(['a reply']);
  expect(texts(await sdk.search(ann, 'quince'))).toEqual(['quince']);
  expect(texts(await sdk.search(ann, 'medlar'))).toEqual([]);
  await ann.publish({ kind: 1, content: 'a medlar in no channel' });
  expect(texts(await sdk.search(ann, 'medlar'))).toEqual(['a medlar in no channel']);
  await sdk.remove(w.owner, posted[0]);
  expect(texts(await sdk.readChannel(ann, channel))).toEqual(['same', 'quince']);
});

test("a channel that takes another's name as its id is never chosen silently", async () => {
  const staff = await w.channel('Staff', true);
  expect((await sdk.findChannel(w.owner, '#staff')).id).toBe(staff);
  await (await w.member()).publish({ kind: 9007, tags: [['h', 'staff']] });
  await expect(sdk.findChannel(w.owner, 'staff')).rejects.toThrow(`"id:${staff}"`);
  expect((await sdk.findChannel(w.owner, 'id:staff')).id).toBe('staff');
});

test('over a connection that keeps breaking, each message is stored once and followed once, in order', async () => {
  const channel = await w.channel('Breaking');
  const proxy = await startProxy(() => w.deployment.relay.port);
  const client = new sdk.Client({ url: `ws://127.0.0.1:${proxy.port}`, signer: w.owner.signer });
  onTestFinished(() => void [client, proxy].map((each) => each.close()));
  const events = Array.from({ length: 1200 }, (_, i) =>
    w.owner.key.sign({ kind: 9, tags: [['h', channel]], content: `${i}` }),
  );
  await Promise.all(events.slice(0, 1100).map((event) => w.owner.send(event)));
  const sending = (async () => {
    for (const [i, event] of events.slice(1100).entries()) {
      const sent = client.publish(event);
      if (i % 30 === 5) proxy.reset();
      await sent;
    }
  })();
  const seen = [];
  for await (const { event } of sdk.follow(client, { '#h': [channel], kinds: [9] }, { after: 0 })) {
    if (seen.push(event) === 300) proxy.reset();
    if (seen.length === events.length) break;
  }
  await sending;
  expect(seen).toEqual(events);
});

test('following ends with the refusal when access does', async () => {
  const [ann, channel] = await Promise.all([w.member(), w.channel('Leaving')]);
  const following = sdk.follow(ann, { '#h': [channel], kinds: [9] }, { after: 0 });
  await sdk.post(ann, { channel, text: 'hello' });
  await following.next();
  await w.owner.manage('revokegrant', ann.pubkey);
  await expect(following.next()).rejects.toMatchObject({ prefix: 'restricted' });
});

test.each([false, true])(
  'a device whose clock is a day off signs in, posts and manages (trustClock: %s)',
  async (trustClock) => {
    const channel = await w.channel(`Clock ${trustClock}`);
    const now = Date.now() / 1000;
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 86_400_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const [late, calling] = [0, 1].map(() => new sdk.Client({ url: w.url, signer: w.owner.signer, trustClock }));
    onTestFinished(() => late.close());
    expect(await calling.manage('listmembers', channel)).toHaveLength(1);
    expect(await sdk.getChannel(late, channel)).toBeDefined();
    expect((await sdk.post(late, { channel, text: 'on time' })).created_at - now).toBeLessThan(60);
  },
);

test('NIP-17 messages pass to and from nostr-tools, the consumer leaves a wrap alone, and a forged author is dropped', async () => {
  const [ann, bob] = await Promise.all([w.member(), w.member()]);
  await sdk.sendEncrypted(ann, [bob.pubkey], 'secret');
  const [wrap] = (await bob.query({ kinds: [1059] })).events;
  expect(unwrapEvent(wrap, bob.key.secret)).toMatchObject({ pubkey: ann.pubkey, content: 'secret' });
  const forged = { ...createRumor({ kind: 14, content: 'forged' }, w.owner.key.secret) };
  await bob.publish(createWrap(createSeal(forged, bob.key.secret, ann.pubkey), ann.pubkey));
  const reply = wrapEvent(bob.key.secret, { publicKey: ann.pubkey }, 'reply');
  expect(await new App({ url: w.url, secretKey: bob.key.secret }).publish(reply)).toBe(reply);
  const inbox = sdk.followEncrypted(ann, { after: 0 });
  expect([(await inbox.next()).value.message.content, (await inbox.next()).value.message.content]).toEqual([
    'secret',
    'reply',
  ]);
  await inbox.return();
});

test('a file goes up, and down for the readers of its direct channel alone', async () => {
  const [ann, bob] = await Promise.all([w.member(), w.member()]);
  const channel = await sdk.openDirect(ann, [bob.pubkey]);
  expect(await sdk.openDirect(ann, [bob.pubkey])).toBe(channel);
  const attachments = [await sdk.upload(ann, new File(['minutes'], 'notes.txt'))];
  const [attached] = sdk.attachmentsOf(await sdk.post(ann, { channel, text: '', attachments }));
  expect(await (await sdk.download(bob, attached)).text()).toBe('minutes');
  await expect(sdk.download(w.owner, attached)).rejects.toMatchObject({ status: 404 });
});

test("a workflow's approval is read and answered", async () => {
  const channel = await w.channel('Releases');
  const source =
    'name: Ask\ntrigger: {on: message_posted}\nsteps: [{id: a, action: request_approval, from: any, message: Ship?}]';
  await w.owner.manage('applyworkflow', source, { channel });
  await sdk.post(w.owner, { channel, text: 'go' });
  const history = sdk.follow(w.owner, { '#h': [channel], kinds: [46010, 46011] }, { after: 0 });
  const { event } = (await history.next()).value;
  const approval = sdk.approvalOf(event);
  expect(approval).toMatchObject({ title: 'Ship?', approvers: [] });
  await w.owner.publish(sdk.answerOf(event, true));
  expect(sdk.outcomeOf((await history.next()).value.event)).toEqual({
    id: approval.id,
    outcome: 'granted',
    by: w.owner.pubkey,
  });
  await history.return();
});

test("the package's declarations type every management method", SOON, async () => {
  const project = join(w.home, 'project');
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  symlinkSync(ROOT, join(project, 'node_modules/meridian-relay'));
  writeFileSync(
    join(project, 'typed.mts'),
    `import { Client, keySigner } from 'meridian-relay/client';
    const client = new Client({ url: 'wss://example.com', signer: keySigner('') });
    export const roles: { pubkey: string }[] = await client.manage('listmembers', 'general');
    // @ts-expect-error
    export const wrong: number = await client.manage('listapps');
    // @ts-expect-error
    await client.manage('banpubkey', 7);`,
  );
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', 'typed.mts'];
  const checked = promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: project });
  expect(await checked.catch((error) => error)).toMatchObject({ stdout: '' });
});

test.each(['0', '', 'soon'])('a request for approval whose `expires` is %j names no time', (expires) => {
  const tags = [
    ['approval', 'Ship?'],
    ['approver', w.owner.pubkey],
    ['expires', expires],
  ];
  expect(sdk.approvalOf({ kind: 9, id: '', tags }).expires).toBeNaN();
});
