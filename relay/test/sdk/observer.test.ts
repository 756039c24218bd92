import { expect, test } from 'vitest';
import { post } from '../../client/index.ts';
import { workspace } from './support.ts';

const w = workspace({ MERIDIAN_RATE_LIMITS: 'on' });

async function newAgent() {
  const agent = w.person();
  const { code } = await w.owner.manage('createinvite', { class: 'agent', kinds: [9] });
  await agent.signed('POST', '/api/invites/claim', { code });
  return agent;
}

test('without a grant for them, an agent sends its progress and a bounded record to its owner alone', async () => {
  const [agent, ann] = await Promise.all([newAgent(), w.member()]);
  const record = (slot: string, ...keys: string[]) =>
    agent.publish({ kind: 34200, tags: [['d', slot], ...keys.map((key) => ['p', key])] });
  await record('19', w.owner.pubkey);
  await expect(record('20', w.owner.pubkey)).rejects.toThrow('below 20');
  await expect(record('0', w.owner.pubkey, ann.pubkey)).rejects.toThrow('may not write kind 34200');
  await expect(agent.publish({ kind: 24200, tags: [['p', ann.pubkey]] })).rejects.toThrow('may not write kind 24200');
  expect(await ann.manage('getroles', [agent.pubkey, w.person().pubkey])).toEqual([
    { pubkey: agent.pubkey, role: 'agent' },
  ]);
});

test('a flood of progress is refused, and the message behind it neither waits nor is refused', async () => {
  const [agent, channel] = await Promise.all([newAgent(), w.channel('Flood')]);
  await w.owner.manage('changesettings', { limits: { rateEvents: 10 } });
  const frames = Array.from({ length: 100 }, (_, i) =>
    agent.key.sign({ kind: 24200, tags: [['p', w.owner.pubkey]], content: `${i}` }),
  );
  const sent = Promise.allSettled(frames.map((frame) => agent.send(frame)));
  await post(agent, { channel, text: 'still heard' });
  const refusals = (await sent).flatMap((each) => (each.status === 'rejected' ? each.reason.prefix : []));
  // An agent has three times the limit, frames get half of that, and the flood may span two windows.
  expect(refusals.length).toBeGreaterThanOrEqual(70);
  expect(new Set(refusals)).toEqual(new Set(['rate-limited']));
});
