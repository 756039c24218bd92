import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tagValue } from '../../../schema/event.ts';
import { SOON } from '../sdk/support.ts';
import { startProxy } from '../support/proxy.ts';
import { plant } from './support.ts';

const here = plant();

async function proxied(version = '5') {
  const site = await here.site();
  const link = await startProxy(() => here.broker.port);
  const relay = await startProxy(() => here.team.deployment.relay.port);
  onTestFinished(() => void [link, relay].map((proxy) => proxy.close()));
  const write = (route = {}) => site.write([route], { version, broker: `mqtt://127.0.0.1:${link.port}` });
  write();
  const start = () => site.start({ MERIDIAN_URL: `ws://127.0.0.1:${relay.port}` });
  /** The broker never gets the next acknowledgement, nor anything after it on that connection. */
  const loseAcknowledgements = () => link.cutShort('\x40\x02', 1_000_000);
  return { site, link, relay, write, start, loseAcknowledgements };
}

test.each(['5', '3.1.1'])('what was stored but not acknowledged is not stored again, in MQTT %s', async (version) => {
  const { site, link, write, start, loseAcknowledgements } = await proxied(version);
  const first = await start();
  void loseAcknowledgements();
  for (let i = 0; i < 3; i++) await site.publish('a', 'same');
  await site.holds(Array(3).fill('same'));
  link.reset();
  await expect.poll(first.output, SOON).toMatch(/Feeding.*Feeding/s);

  await site.publish('a', 'between');
  await expect.poll(site.contents, SOON).toContain('between');
  void loseAcknowledgements();
  for (let i = 0; i < 2; i++) await site.publish('a', 'same');
  await expect.poll(site.contents, SOON).toHaveLength(6);
  await first.end('SIGKILL');
  appendFileSync(join(here.team.home, site.root, 'journal.jsonl'), '{"filters":["cut sh');
  await site.publish('a', 'same');
  // Nor does an edit of the route make other events of them.
  if (version === '5') write({ kind: 1 });
  const second = await start();
  await site.publish('a', 'end');
  await expect.poll(site.contents, SOON).toContain('end');
  await second.end('SIGTERM');
  expect(await site.contents()).toEqual(['same', 'same', 'same', 'between', 'same', 'same', 'same', 'end']);
  expect(second.output()).not.toMatch('So far: 2 stored');
});

test('after an outage longer than a channel allows, only what is missing is dated anew', async () => {
  const { site, relay, start, loseAcknowledgements } = await proxied();
  const first = await start();
  const lost = loseAcknowledgements();
  await site.publish('a', 'stored');
  await lost;
  relay.hold();
  // More than the feeder may ask about in one filter.
  const texts = Array.from({ length: 8 }, (_, i) => `missing ${i}`);
  for (const text of texts) await site.publish('a', text);
  const stamps = () => site.state('journal.jsonl').flatMap(({ stamps }) => stamps);
  await expect.poll(stamps, SOON).toHaveLength(9);
  await first.end('SIGKILL');
  relay.reset();
  const [[before], [, [, stamp]]] = [await site.stored(), stamps()];
  const limit = async (limits: object) => void (await here.team.owner.manage('changesettings', { limits }));
  await limit({ maxChannelPastSeconds: 2, maxFilterValues: 5 });
  onTestFinished(() => limit({ maxChannelPastSeconds: 900, maxFilterValues: 5000 }));
  await expect.poll(() => Date.now() / 1000, SOON).toBeGreaterThan(stamps().at(-1)[1].created_at + 3);

  const second = await start();
  await site.holds(['stored', ...texts]);
  await second.end('SIGTERM');
  const [stored, missing, ...others] = await site.stored();
  expect([stored, others.length]).toEqual([before, 7]);
  expect(missing.created_at).toBeGreaterThan(stamp.created_at);
  expect(tagValue(missing, 'received')).toBe(String(stamp.received));
});

test('killing the feeder and the pod, and cutting the link, under load loses nothing and stores nothing twice', async () => {
  const { site, link, start } = await proxied();
  const { deployment, owner } = here.team;
  let feeder = await start();
  const sent: string[] = [];
  async function restartFeeder() {
    await feeder.end('SIGKILL');
    feeder = await start();
  }
  async function restartPod() {
    const { port } = deployment.relay;
    await deployment.relay.kill();
    Object.assign(deployment.env, { MERIDIAN_PORT: String(port) });
    await deployment.restart();
  }
  for (const [round, fault] of [restartFeeder, link.reset, restartPod, restartFeeder].entries()) {
    // The first round has more messages than may be in flight.
    const length = round === 0 ? 1200 : 300;
    // Each reading comes three times, as from a sensor whose value stands still.
    const texts = Array.from({ length }, (_, i) => `${round} ${Math.floor(i / 3)}`);
    const underWay = new Promise<void>((resolve) => {
      const stop = owner.subscribe([{ '#h': [site.channel], kinds: [9], limit: 0 }], {
        event: ({ content }) => content.startsWith(`${round} `) && resolve(stop()),
      });
    });
    await owner.query({ limit: 0 });
    sent.push(...texts);
    await Promise.all([...texts.map((text) => site.publish('a', text)), underWay.then(fault)]);
  }
  await site.publish('end', 'end');
  await expect.poll(() => owner.queryAll({ '#t': [`${site.root}/end`] }), SOON).toHaveLength(1);
  await feeder.end('SIGTERM');
  expect((await site.contents()).sort()).toEqual([...sent, 'end'].sort());
});
