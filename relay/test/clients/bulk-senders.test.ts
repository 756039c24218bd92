import { describe, expect, test } from 'vitest';
import { WINDOW_MS } from '../../../schema/limits.ts';
import { openCommunity, publishAll, useDeployment } from '../support/acceptance.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { notes } from '../sync/far.ts';

describe.concurrent.each(TRANSPORTS)('%s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined });

  // An address has three times the limit, and 400 notes take about 150 kB.
  test.each([{ rateEvents: 70 }, { rateBytes: 30_000 }])(
    'an upload past %j is slowed, and none of it is refused',
    async (limits) => {
      const { client } = await openCommunity(deployment, { limits });
      const window = Math.floor(Date.now() / WINDOW_MS);
      await publishAll(client, ...notes(400));
      expect(Math.floor(Date.now() / WINDOW_MS)).toBeGreaterThan(window);
    },
  );

  test('events go both ways on a connection that compresses', async () => {
    const { community, key } = await openCommunity(deployment);
    const client = await community.connect([], { perMessageDeflate: { threshold: 0 } });
    const event = key.sign({ content: 'Né à 😀 '.repeat(500) });
    await client.subscribe('live', {});
    await publishAll(client, event);
    expect([await client.next('live'), ...(await client.query({}))]).toEqual([event, event]);
    expect(client.socket.extensions).toBe('permessage-deflate');
  });
});
