import { expect, test } from 'vitest';
import * as sdk from '../../client/index.ts';
import { meridian } from '../support/relay-process.ts';
import { SOON, workspace } from './support.ts';

const w = workspace({ MERIDIAN_CONSUMERS: 'feed' });

test('a mention or a direct message starts a turn, each thread is a session, and the answer streams', async () => {
  const [ann, channel, agent] = await Promise.all([w.member(), w.channel('Turns'), w.agent(['--tools', 'read'])]);
  const edits: sdk.NostrEvent[] = [];
  ann.subscribe([{ kinds: [40003], '#h': [channel] }], { event: (event) => edits.push(event) });
  await sdk.post(ann, { channel, text: 'not for the agent' });
  const [held, quick] = [await agent.ask(ann, channel, 'hold'), await agent.ask(ann, channel, 'quick')];
  await agent.says(channel, quick.id, ['re quick']);
  await expect.poll(() => edits.length, SOON).toBeGreaterThan(1);
  agent.release();
  await agent.says(channel, held.id, [expect.stringMatching(/^re hold\.+$/)]);
  await expect.poll(async () => (await ann.query({ kinds: [40003], '#h': [channel] })).events).toHaveLength(1);
  await sdk.post(ann, { channel, text: 'an aside', replyTo: quick.id });
  await agent.ask(ann, channel, 'again', quick.id);
  await agent.says(channel, quick.id, ['re quick', 're again']);
  const direct = await sdk.openDirect(ann, [agent.self.pubkey]);
  for (const text of ['one', 'two']) await sdk.post(ann, { channel: direct, text });
  const answers = async () => (await sdk.readChannel(ann, direct)).messages.map(({ text }) => text).sort();
  await expect.poll(answers, SOON).toEqual(['one', 're one', 're two', 'two']);

  const prompts = Object.fromEntries(agent.prompts().map((prompt) => [prompt.text, prompt]));
  expect(agent.prompts()).toHaveLength(5);
  expect([prompts.again.sessionId, prompts.two.sessionId]).toEqual([prompts.quick.sessionId, prompts.one.sessionId]);
  expect(new Set(agent.prompts().map(({ sessionId }) => sessionId)).size).toBe(3);
  expect(prompts.again.setting).toMatch(/"an aside"/);
  expect(prompts.again.setting).not.toMatch(/quick/);
  expect(prompts.one.key).toBeUndefined();
  expect(prompts.one.servers[0].args.slice(1)).toEqual(['mcp', '--read-only']);
  expect((await meridian(agent.args, agent.self.env)).stderr).toMatch('already runs');
});

test('only an approver answers a request for permission, and silence is a no', async () => {
  const [ann, bob, channel] = await Promise.all([w.member(), w.member(), w.channel('Approvals')]);
  const agent = await w.agent(['--approver', bob.npub]);
  const requestIn = async ({ id }: sdk.NostrEvent) => {
    const find = async () => (await agent.said(channel, id)).find(({ event }) => sdk.approvalOf(event));
    await expect.poll(find, SOON).toBeDefined();
    return find();
  };
  const answerTo = ({ id }: sdk.NostrEvent) =>
    expect.poll(async () => (await agent.said(channel, id)).map(({ text }) => text), SOON);
  const first = await agent.ask(ann, channel, 'ask');
  const request = await requestIn(first);
  expect(request.text).toMatch(/````\nRun a command\n.*"line": "rm ```".*\n````/s);
  expect((await ann.chat(['approve', request.event.id])).stderr).toMatch('not yours to answer');
  await ann.publish(sdk.answerOf(request.event, true));
  await bob.publish(sdk.answerOf(request.event, false));
  await answerTo(first).toContain('re ask\n\nreject_once');
  expect(sdk.approvalOf(request.event, (await requestIn(first)).edit)).toMatchObject({
    outcome: 'denied',
    by: bob.pubkey,
  });

  const second = await agent.ask(ann, channel, 'ask');
  expect((await w.owner.chat(['approve', (await requestIn(second)).event.id])).status).toBe(0);
  await answerTo(second).toContain('re ask\n\nallow_once');

  const direct = await sdk.openDirect(ann, [agent.self.pubkey]);
  await sdk.post(ann, { channel: direct, text: 'ask' });
  await expect
    .poll(async () => (await sdk.readChannel(ann, direct)).messages.at(-1).text, SOON)
    .toMatch(/nobody here may allow it._\n\nreject_once$/);

  const third = await agent.ask(ann, channel, 'ask');
  const stale = await requestIn(third);
  await agent.process.end('SIGKILL');
  await w.owner.publish(sdk.answerOf(stale.event, true));
  agent.args.splice(1, 0, '--approval-timeout', '1s');
  await agent.restart();
  await answerTo(third).toContain('re ask\n\nreject_once');
  const outcomes = (await agent.said(channel, third.id)).flatMap(
    ({ event, edit }) => sdk.approvalOf(event, edit)?.outcome ?? [],
  );
  expect(outcomes).toEqual(['cancelled', 'expired']);
});

test('SIGTERM ends an agent that has begun an answer', async () => {
  const [channel, agent] = await Promise.all([w.channel('Stopped'), w.agent()]);
  const { id } = await agent.ask(w.owner, channel, 'ask');
  await expect.poll(() => agent.said(channel, id), SOON).toHaveLength(2);
  expect(await agent.process.end('SIGTERM')).toEqual([0, null]);
});

test('two agents that keep mentioning each other stop, until a person speaks', async () => {
  const [a, b, channel] = [w.person(), w.person(), await w.channel('Loop')];
  const flags = ['--program-turns', '2'];
  const [first, second] = await Promise.all([
    w.agent(flags, a, [sdk.mentionOf(b.pubkey)]),
    w.agent(flags, b, [sdk.mentionOf(a.pubkey)]),
  ]);
  const notices = async () =>
    (await second.said(channel, root.id)).filter(({ text }) => text.includes('too many turns'));
  const root = await first.ask(w.owner, channel, 'go');
  await expect.poll(notices, SOON).toHaveLength(1);
  expect([first.prompts().length, second.prompts().length]).toEqual([3, 2]);
  await second.ask(w.owner, channel, 'more', root.id);
  await expect
    .poll(() => second.prompts().map(({ text }) => text), SOON)
    .toEqual([expect.anything(), expect.anything(), 'more']);
});

test('an agent that exits is tried again, its errors stay private, and its owner watches, cancels and replays', async () => {
  const [ann, channel, agent] = await Promise.all([w.member(), w.channel('Watch'), w.agent(['--from', 'owner'])]);
  const frames: sdk.ObserverFrame[] = [];
  await sdk.watchAgent(w.owner, agent.self.pubkey, { frame: (frame) => frames.push(frame) });
  await agent.ask(ann, channel, 'not the owner');
  await agent.says(channel, (await agent.ask(w.owner, channel, 'exit once')).id, ['re exit once']);
  await agent.says(channel, (await agent.ask(w.owner, channel, 'exit')).id, [
    're exit\n\n_The agent failed. Its owner can see why._',
  ]);
  await agent.says(channel, (await agent.ask(w.owner, channel, 'throw')).id, [expect.not.stringContaining('hunter2')]);
  const held = await agent.ask(w.owner, channel, 'hold');
  await expect
    .poll(() => frames.some(({ turnId, kind }) => turnId === held.id && kind === 'acp_read'), SOON)
    .toBe(true);
  await expect(sdk.cancelTurns(ann, agent.self.pubkey)).rejects.toThrow('Only its owner');
  await sdk.cancelTurns(w.owner, agent.self.pubkey);
  await agent.says(channel, held.id, [expect.stringMatching(/_Cancelled\._$/)]);
  await expect.poll(() => sdk.replayTurns(w.owner, agent.self.pubkey), SOON).toHaveLength(4);
  expect(agent.prompts().map(({ text }) => text)).not.toContain('not the owner');

  await w.owner.manage('revokegrant', agent.self.pubkey);
  expect(await agent.process.closed).toEqual([1, null]);
  const { stdout } = await w.owner.chat(['watch', agent.self.npub, '--last', '2', '--no-follow']);
  expect(stdout).toMatch(/turn_started.*agent_message_chunk re throw.*hunter2.*"failed".*re hold.*"cancelled"/s);
  expect(
    (await ann.query({ authors: [agent.self.pubkey], kinds: [9, 34200] })).events.map(({ kind }) => kind),
  ).not.toContain(34200);
});

test('its owner is shown nothing of a turn in a channel that they cannot read', async () => {
  const [ann, agent] = await Promise.all([w.member(), w.agent()]);
  const { pubkey } = agent.self;
  const frames: sdk.ObserverFrame[] = [];
  await sdk.watchAgent(w.owner, pubkey, { frame: (frame) => frames.push(frame) });
  const theirs = await sdk.createChannel(ann, { name: 'Theirs', private: true });
  await ann.manage('addgrant', pubkey, 'bot', { channel: theirs });
  const own = await sdk.openDirect(w.owner, [pubkey]);
  for (const [by, channel, text] of [
    [ann, await sdk.openDirect(ann, [pubkey]), 'secret'],
    [ann, theirs, 'secret'],
    [w.owner, own, 'mine'],
  ] as const) {
    await agent.ask(by, channel, text);
    const answers = async () => (await by.query({ kinds: [9], authors: [pubkey], '#h': [channel] })).events;
    await expect.poll(answers, SOON).toHaveLength(1);
  }
  await expect.poll(() => JSON.stringify(frames), SOON).toMatch(/re mine.*session_resolved/);
  const replayed = async () => (await sdk.replayTurns(w.owner, pubkey)).flat();
  await expect.poll(async () => JSON.stringify(await replayed()), SOON).toMatch('re mine');
  expect(new Set([...frames, ...(await replayed())].map(({ channelId }) => channelId))).toEqual(new Set([own]));
});
