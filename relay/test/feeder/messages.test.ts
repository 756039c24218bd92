import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { verifyEvent } from 'nostr-tools/pure';
import { expect, onTestFinished, test } from 'vitest';
import { tagValue } from '../../../schema/event.ts';
import { SOON } from '../sdk/support.ts';
import { issueCertificate } from '../support/certificates.ts';
import { meridian } from '../support/relay-process.ts';
import { startMosquitto } from './mosquitto.ts';
import { plant } from './support.ts';

const here = plant();

test('every payload is stored as it came, or kept aside with the cause', async () => {
  const site = await here.site();
  site.write();
  await site.publish('old', 'retained before', { retain: true });
  const feeder = await site.start();
  const texts = ['21.5', '21.5', '', '\ufeff"é😀\u0000\r\n', 'retained live'];
  const [long, huge, escaped] = ['x'.repeat(300_000), 'x'.repeat(1_100_000), '\u0001'.repeat(200_000)];
  for (const text of texts) await site.publish('a', text, { retain: text === 'retained live' });
  for (const text of [long, huge, escaped]) await site.publish('big', text);
  await site.publish('b', Buffer.of(0xff, 0xfe, 0));
  await site.publish('c', 'at most once', { qos: 0 });
  await site.publish('d', 'QoS 2', { qos: 2 });
  await site.holds([...texts, '//4A', 'at most once', 'QoS 2']);
  const events = await site.stored();
  expect(events.every(verifyEvent)).toBe(true);
  expect(events.filter((event) => tagValue(event, 'encoding')).map((event) => tagValue(event, 't'))).toEqual([
    `${site.root}/b`,
  ]);
  expect(await feeder.end('SIGTERM')).toEqual([0, null]);
  expect(feeder.output()).toMatch('8 stored, 0 streamed, 0 repeats, 1 retained, 0 unmatched, 3 refused');
  expect(feeder.output()).toMatch(/is kept in .*refused.jsonl. Content may be 262144 characters long/);
  const kept = site.state('refused.jsonl').map(({ base64 }) => atob(base64));
  expect(kept.sort().join() === [escaped, long, huge].join()).toBe(true);
});

test.each(['5', '3.1.1'])(
  'overlapping filters store a message once, also after an edit, in MQTT %s',
  async (version) => {
    const site = await here.site();
    const kinds = async () => (await site.stored()).map(({ kind, content }) => `${content} ${kind}`);
    site.write([{ topic: 'a/+', kind: 1 }, { topic: '+/b' }], { version });
    const first = await site.start();
    for (const topic of ['a/b', 'c/d', 'c/b', 'a/c']) await site.publish(topic, topic);
    await expect.poll(kinds, SOON).toEqual(['a/b 1', 'c/b 9', 'a/c 1']);
    await first.end('SIGTERM');
    expect(first.output()).toMatch('1 unmatched');

    site.write([{}], { version });
    await site.start();
    for (const text of ['then', 'last']) await site.publish('a/b', text);
    await site.holds(['a/b', 'c/b', 'a/c', 'then', 'last']);
  },
);

test('a route drops repeats only when asked, and a change back is not unchanged', async () => {
  const site = await here.site();
  site.write([{ topic: 'seen/+', drop_repeats: '1h' }, { topic: 'door', drop_unchanged: '1h' }, {}]);
  await site.start();
  for (const [topic, text] of ['seen/1 a', 'seen/1 b', 'seen/1 a', 'seen/2 a'].map((each) => each.split(' ')))
    await site.publish(topic, text);
  for (const text of ['open', 'open', 'shut', 'open']) await site.publish('door', text);
  await site.publish('other', 'end');
  await site.holds(['a', 'b', 'a', 'open', 'shut', 'open', 'end']);
});

test('a kind that is not taken stops it, and what waits follows the routes as they are at the next start', async () => {
  const [site, { owner, channel }] = [await here.site(), here.team];
  const narrow = await channel(`${site.root}-narrow`);
  const tags = [
    ['h', narrow],
    ['supported_kinds', '9'],
  ];
  await Promise.all([owner.publish({ kind: 9002, tags }), owner.manage('disallowkind', 4321)]);
  site.write([{ channel: narrow, kind: 1234 }]);
  const first = await site.start();
  await site.publish('a', 'waits');
  expect(await first.closed).toEqual([1, null]);
  expect(first.output()).toMatch('does not take kind 1234. Allow that kind');

  site.write([{ kind: 4321 }]);
  const second = await site.start({}, /Kind 4321 is not accepted here. Allow that kind/);
  expect(await second.closed).toEqual([1, null]);

  site.write();
  await site.start();
  await site.holds(['waits']);
});

test('the check names a TLS file that cannot be used, and shows no token from the address', async () => {
  const [site, { home }] = [await here.site(), here.team];
  const { ca, cert, key } = issueCertificate(home, 'IP:127.0.0.1');
  const check = (files: object, ...flags: string[]) => {
    site.write([{}], { broker: `wss://127.0.0.1:${here.broker.port}/mqtt?token=hunter2`, ...files });
    return meridian(['feeder', 'mqtt', site.path, '--check', ...flags], {});
  };
  for (const [files, cause] of [
    [{ ca_file: key }, 'ca_file must hold'],
    [{ cert_file: ca, key_file: key }, 'cert_file and key_file must hold'],
  ])
    expect(await check(files)).toMatchObject({ status: 78, stderr: expect.stringContaining(cause) });
  const { stdout } = await check({ ca_file: ca, cert_file: cert, key_file: key }, '--json');
  const feeder = await site.start({}, /Trying again/);
  for (const output of [stdout, feeder.output()]) {
    expect(output).toMatch('/mqtt');
    expect(output).not.toMatch('hunter2');
  }
});

test('it signs in over TLS with a password and a certificate, and never shows the password', async () => {
  const [site, { home }] = [await here.site(), here.team];
  const { ca, cert, key } = issueCertificate(home, 'IP:127.0.0.1');
  const [passwords, password] = [join(home, 'passwords'), 'correct horse'];
  execFileSync('mosquitto_passwd', ['-c', '-b', passwords, 'feeder', password]);
  const tls = [`cafile ${ca}`, `certfile ${cert}`, `keyfile ${key}`, 'require_certificate true'];
  const broker = await startMosquitto(home, [...tls, `password_file ${passwords}`]);
  onTestFinished(broker.stop);
  const account = { broker: `mqtts://127.0.0.1:${broker.port}`, username: 'feeder', cert_file: cert, key_file: key };

  site.write([{}], account);
  const untrusting = await site.start({ MQTT_PASSWORD: password }, /certificate.*Trying again/);
  await untrusting.end('SIGTERM');
  site.write([{}], { ...account, ca_file: 'ca.pem' });
  const wrong = await meridian(['feeder', 'mqtt', site.path], { ...site.self.env, MQTT_PASSWORD: 'wrong horse' });
  expect(wrong).toMatchObject({ status: 78, stderr: expect.stringContaining('Check username and the password.') });

  writeFileSync(join(home, 'secret'), `\ufeff${password}\r\n`);
  site.write([{}], { ...account, ca_file: 'ca.pem', password_file: 'secret' });
  const feeder = await site.start({ DEBUG: 'mqtt*' });
  expect(untrusting.output() + wrong.stdout + wrong.stderr + feeder.output()).not.toMatch('horse');
  const twin = await meridian(['feeder', 'mqtt', site.path], site.self.env);
  expect(twin).toMatchObject({ status: 1, stderr: expect.stringContaining('already runs') });
});
