import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { readSealedStream, readStream } from '../../client/index.ts';
import { background, SOON } from '../sdk/support.ts';
import { ROOT } from '../support/relay-process.ts';
import { blocksOf, plant } from './support.ts';

const here = plant({ MERIDIAN_RATE_LIMITS: 'on' });

function collector() {
  const got: string[] = [];
  return { got, take: ({ key, payload }) => got.push(`${key} ${Buffer.from(payload).toString('latin1')}`) };
}

test('the example of docs/mqtt.md stores an alarm and streams a temperature', async () => {
  const { team, broker } = here;
  const { env } = await team.member();
  const [[file], [starting, publishing], [printed]] = ['yaml', 'sh', 'text'].map((each) => blocksOf('mqtt.md', each));
  const meridian = `meridian() { "${process.execPath}" "${join(ROOT, 'dist/bin/meridian.js')}" "$@"; }`;
  const run = async (line: string) => {
    const script = `${meridian}\n${line.replace('mosquitto_pub', `$& -h 127.0.0.1 -p ${broker.port}`)}`;
    return (await promisify(execFile)('sh', ['-c', script], { cwd: team.home, env: { ...process.env, ...env } }))
      .stdout;
  };
  writeFileSync(join(team.home, 'plant.yaml'), file.replace('mqtt://localhost:1883', broker.url));
  const [check, start] = starting.split('\n');
  const channel = await team.channel('plant');
  expect(await run(check)).toBe(`${printed.replace('mqtt://localhost:1883', broker.url)}\n`);
  await background(start.replace('plant.yaml', join(team.home, 'plant.yaml')).split(' ').slice(1), env, /Feeding/);
  const [alarm, temperature, read] = publishing.split('\n');
  await Promise.all([run(alarm), run(temperature)]);
  await expect.poll(() => team.owner.queryAll({ '#h': [channel], kinds: [9] }), SOON).toHaveLength(1);
  expect(await run(read)).toMatch('Pressure is high');

  const { got, take } = collector();
  await readStream(team.owner, { channel, name: 'temperatures' }, take);
  await expect.poll(() => got, SOON).toEqual(['plant/boiler/temperature 71.5']);
});

test('streams take bytes as they are, and only a conflated one takes a retained message', async () => {
  const site = await here.site();
  const [{ root, channel }, volatile, sealed] = [site, collector(), collector()];
  site.write([
    { topic: 'v/#', as: 'volatile', stream: 'v', qos: 1 },
    { topic: 'c/#', as: 'conflated', stream: 'c', sealed: true },
  ]);
  for (const topic of ['v/old', 'c/old']) await site.publish(topic, 'retained', { retain: true });
  await readStream(here.team.owner, { channel, name: 'v' }, volatile.take);
  const feeder = await site.start();
  await site.publish('v/big', Buffer.alloc(300_000));
  for (const topic of ['v/a', 'c/a']) await site.publish(topic, Buffer.of(0xff));
  await site.publish('v/empty', '');
  await readSealedStream(here.team.owner, { channel, name: 'c' }, sealed.take);
  await expect.poll(() => volatile.got, SOON).toEqual([`${root}/v/a \xff`, `${root}/v/empty `]);
  await expect.poll(() => sealed.got.toSorted(), SOON).toEqual([`${root}/c/a \xff`, `${root}/c/old retained`]);
  await expect.poll(feeder.output, SOON).toMatch('A message was refused');
  expect(site.state('refused.jsonl')).toMatchObject([{ topic: `${root}/v/big` }]);

  await here.team.owner.manage('revokegrant', site.self.pubkey, { channel });
  expect(await feeder.closed).toEqual([1, null]);
  expect(feeder.output()).toMatch(/The stream . has ended/);
});

test('a rate limit is waited out', async () => {
  const site = await here.site();
  site.write();
  await here.team.owner.manage('changesettings', { limits: { rateEvents: 8 } });
  const feeder = await site.start();
  const texts = Array.from({ length: 14 }, (_, i) => `${i}`);
  await Promise.all(texts.map((text) => site.publish('a', text)));
  await site.holds(texts);
  await feeder.end('SIGTERM');
  expect(feeder.output()).toMatch('14 stored');
});
