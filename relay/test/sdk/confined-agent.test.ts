import { expect, test } from 'vitest';
import * as sdk from '../../client/index.ts';
import { SOON, workspace } from './support.ts';

const w = workspace({ MERIDIAN_CONSUMERS: 'feed' });

test('a confined agent starts, and answers in its channel and directly, but nowhere else', async () => {
  const [ann, mine, other] = await Promise.all([w.member(), w.channel('Mine'), w.channel('Other')]);
  const self = w.person();
  const { code } = await ann.manage('createinvite', { class: 'agent', kinds: [0, 9, 40003], channels: [mine] });
  await self.signed('POST', '/api/invites/claim', { code });
  const agent = await w.agent([], self);

  await agent.ask(ann, other, 'elsewhere');
  await agent.says(mine, (await agent.ask(ann, mine, 'here')).id, ['re here']);
  const direct = await sdk.openDirect(ann, [self.pubkey]);
  await sdk.post(ann, { channel: direct, text: 'aside' });
  await expect.poll(() => agent.prompts().map(({ text }) => text), SOON).toEqual(['here', 'aside']);
});
