// A feeder is a leaf: it has its key's grant and no more, and its broker learns nothing of the community.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { post } from '../../client/index.ts';
import { plant } from '../feeder/support.ts';
import { meridian } from '../support/relay-process.ts';

const here = plant({ MERIDIAN_CONSUMERS: 'none' });

test('a feeder starts only for channels in which its key may write', async () => {
  const [site, other] = [await here.site(), await here.site()];
  const run = () => meridian(['feeder', 'mqtt', site.path], site.self.env);
  site.write([{ channel: other.channel }]);
  expect(await run()).toMatchObject({ status: 1, stderr: expect.stringMatching(/no channel|may not write/) });
  await here.team.owner.manage('addgrant', site.self.pubkey, 'guest', { channel: other.channel });
  expect(await run()).toMatchObject({ status: 1, stderr: expect.stringContaining('may not write') });
});

test.each(['removed from its channel', 'removed', 'banned'])(
  'a feeder that is %s stops, and its messages wait at the broker',
  async (how) => {
    const [site, { owner }] = [await here.site(), here.team];
    const [key, channel] = [site.self.pubkey, site.channel];
    site.write();
    const feeder = await site.start();
    await site.publish('a', 'before');
    await site.holds(['before']);
    await (how === 'banned'
      ? owner.manage('banpubkey', key)
      : owner.manage('revokegrant', key, how === 'removed' ? {} : { channel }));
    await site.publish('a', 'during');
    onTestFailed(() => console.log(feeder.output()));
    expect(await feeder.closed).toEqual([1, null]);
    expect(await site.contents()).not.toContain('during');

    if (how === 'banned') await owner.manage('unbanpubkey', key);
    await owner.manage('addgrant', key, 'member');
    await owner.manage('addgrant', key, 'member', { channel });
    await site.start();
    await site.holds(['before', 'during']);
  },
);

test('the broker is sent only what a subscriber sends, with nothing of the community in it', async () => {
  const site = await here.site();
  const chunks: Buffer[] = [];
  const tap = createServer((feeder) => {
    const broker = connect(here.broker.port, '127.0.0.1').on('error', () => {});
    feeder.on('data', (bytes) => chunks.push(bytes)).on('error', () => broker.destroy());
    feeder.pipe(broker).pipe(feeder);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void tap.close());
  await once(tap, 'listening');
  site.write([{}], { broker: `mqtt://127.0.0.1:${(tap.address() as AddressInfo).port}` });
  const feeder = await site.start();
  await post(here.team.owner, { channel: site.channel, text: 'canary' });
  await site.publish('a', 'reading');
  await site.holds(['reading']);
  await feeder.end('SIGTERM');

  const wire = Buffer.concat(chunks);
  const types = new Set<number>();
  for (let at = 0; at < wire.length; at += 2 + wire[at + 1]) types.add(wire[at] >> 4);
  // CONNECT, SUBSCRIBE, PUBACK and PINGREQ.
  expect([...types]).toEqual([1, 8, 4, 12]);
  for (const secret of ['canary', site.channel, site.self.pubkey.slice(0, 12), site.self.env.NOSTR_SECRET_KEY])
    expect(wire.includes(secret)).toBe(false);
});
