import { execFile } from 'node:child_process';
import { createDecipheriv } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tagValue, tagValues } from '../../../schema/event.ts';
import { readSealedStream, readStream, type StreamFrame, writeSealedStream, writeStream } from '../../client/index.ts';
import { generationOf, importKey, readHeader, seal } from '../../client/sealed-streams-format.ts';
import { frameOpener } from '../../client/sealed-streams-reader.ts';
import { blocksOf } from '../feeder/support.ts';
import { ALLOW, mockPeer } from '../links/support.ts';
import { launchBrowser } from '../support/browser.ts';
import { newKey } from '../support/keys.ts';
import { ROOT } from '../support/relay-process.ts';
import { SOON, workspace } from './support.ts';

const team = workspace({ ...ALLOW, MERIDIAN_CONSUMERS: 'none' });
const shown = ({ key, payload }: StreamFrame) => [key, Buffer.from(payload).toString()].filter(Boolean).join('=');

/** A private channel with a writer and two other members, and a copy of all that the relay carries. */
async function room(contract: 'volatile' | 'conflated', options = {}) {
  const channel = await team.channel('vault', true);
  const address = { channel, name: 'readings' };
  const enter = async () => {
    const member = await team.member();
    await team.owner.manage('addgrant', member.pubkey, 'member', { channel });
    return member;
  };
  const [ann, bob, eve] = await Promise.all([enter(), enter(), enter()]);
  const wire: StreamFrame[] = [];
  await readStream(team.owner, address, (frame) => wire.push({ ...frame, payload: Buffer.from(frame.payload) }));
  const writer = await writeSealedStream(ann, { ...address, contract }, options);
  const keyEvents = () => team.owner.queryAll({ kinds: [48_200], '#h': [channel] });
  return {
    ...{ channel, address, ann, bob, eve, wire, writer, enter, keyEvents },
    /** Resolves to the frame as the relay saw it. */
    async send(text: string, key?: string) {
      const before = wire.length;
      writer.send(Buffer.from(text), key);
      await expect.poll(() => wire.length, SOON).toBeGreaterThan(before);
      return wire.at(-1);
    },
    async read(reader = bob) {
      const got: string[] = [];
      await readSealedStream(reader, address, (frame) => got.push(shown(frame)));
      return got;
    },
    /** What a reader makes of frames that a relay hands it. */
    opener(at = address) {
      const outcomes: string[] = [];
      const onUnopened = (_, cause) => outcomes.push(cause);
      const opener = frameOpener(bob, at, (frame) => outcomes.push(shown(frame)), { onUnopened });
      onTestFinished(() => opener.close());
      const outcomeOf = async (frame: StreamFrame) => {
        opener.take(frame);
        await expect.poll(() => outcomes.length, SOON).toBe(1);
        return outcomes.pop();
      };
      return { opener, outcomeOf };
    },
    /** Every key that a member can get out of all the key events. */
    async secretsOf(member = eve) {
      const tries = (await keyEvents()).flatMap((event) =>
        event.tags
          .filter(([name]) => name === 'W')
          .map(([, , wrap]) => member.signer.nip44.decrypt(tagValue(event, 'wrapper'), wrap).catch(() => [])),
      );
      return (await Promise.all(tries)).flat();
    },
  };
}

/** The format as the page gives it, with none of the SDK's code. */
function openByHand(secret: string, { channel, name }, { sender, key = '', payload }: StreamFrame) {
  const iv = Buffer.concat([Buffer.alloc(8), payload.subarray(18, 22)]);
  const decipher = createDecipheriv('aes-256-gcm', Buffer.from(secret, 'hex'), iv).setAuthTag(payload.subarray(-16));
  decipher.setAAD(Buffer.concat([payload.subarray(0, 22), Buffer.from(JSON.stringify([channel, name, sender, key]))]));
  return `${decipher.update(payload.subarray(22, -16))}${decipher.final()}`;
}

test('members get the frames of several writers in order, and the relay only ciphertext', async () => {
  const { address, eve, wire, writer, read } = await room('volatile');
  const [got, second] = [await read(), await writeSealedStream(eve, { ...address, contract: 'volatile' })];
  const texts = Array.from({ length: 500 }, (_, i) => `secret ${i}`);
  for (const text of texts)
    for (const [key, each] of Object.entries({ writer, second })) each.send(Buffer.from(text), key);
  await Promise.all([writer.flush(), second.flush()]);
  await expect.poll(() => [got.length, wire.length], SOON).toEqual([1000, 1000]);
  for (const key of ['writer', 'second'])
    expect(got.filter((each) => each.startsWith(key))).toEqual(texts.map((text) => `${key}=${text}`));
  expect(Buffer.concat(wire.map(({ payload }) => payload)).includes('secret')).toBe(false);
  expect(new Set(wire.map(({ payload }) => payload.subarray(2, 22).join())).size).toBe(1000);
  expect(() => writer.send(new Uint8Array(256 * 1024))).toThrow(RangeError);
});

test('no key and nonce come twice, across senders, twins with one identity and restarts', async () => {
  const { address, ann, eve, wire, writer, read, secretsOf } = await room('volatile');
  const got = await read();
  const open = (sender) => writeSealedStream(sender, { ...address, contract: 'volatile' });
  const twin = await open(ann);
  for (const next of [() => writer, () => twin, () => open(ann), () => open(eve)]) {
    const each = await next();
    each.send(Buffer.from('same'));
    await each.flush();
    each.close();
  }
  await expect.poll(() => [got, wire.length], SOON).toEqual([Array(4).fill('same'), 4]);
  expect(new Set(await secretsOf()).size).toBe(4);
  // With one key and nonce, equal payloads would give equal ciphertext.
  expect(new Set(wire.map(({ payload }) => payload.subarray(22, -16).join())).size).toBe(4);
});

test.each(['removed', 'removed from the community', 'banned'])(
  'someone who is %s cannot open new frames with the old key and the wire',
  async (how) => {
    const { channel, address, ann, eve, send, read, secretsOf, keyEvents, opener } = await room('volatile');
    const got = await read();
    const before = await send('before');
    const [secret] = await secretsOf();
    expect(openByHand(secret, address, before)).toBe('before');

    await (how === 'banned'
      ? team.owner.manage('banpubkey', eve.pubkey)
      : team.owner.manage('revokegrant', eve.pubkey, how === 'removed' ? { channel } : {}));
    await expect.poll(keyEvents, SOON).toHaveLength(2);
    const after = await send('after');
    expect(await secretsOf()).toEqual([secret]);
    expect(() => openByHand(secret, address, after)).toThrow('unable to authenticate');
    await expect.poll(() => got, SOON).toEqual(['before', 'after']);

    // Nor can she and the relay together write with it, to a reader who has seen the new generation.
    const header = { ...readHeader(before.payload), counter: 99 };
    const forged = await seal(
      await importKey(secret, 'encrypt'),
      header,
      { ...address, sender: ann.pubkey },
      new Uint8Array(1),
    );
    const { outcomeOf } = opener();
    expect([await outcomeOf(after), await outcomeOf({ ...after, payload: forged })]).toEqual(['after', 'replayed']);
  },
);

test('a list of members that grew old while its keys were given out is asked for again', async () => {
  const { channel, ann, eve, secretsOf } = await room('volatile');
  // This writer misses every notice, as while its connection is down.
  vi.spyOn(ann, 'subscribe').mockReturnValueOnce(() => undefined);
  const [publish, now] = [ann.publish.bind(ann), Date.now];
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(ann, 'publish').mockImplementationOnce(async (draft) => {
    const event = await publish(draft);
    await team.owner.manage('revokegrant', eve.pubkey, { channel });
    vi.spyOn(Date, 'now').mockImplementation(() => now() + 31_000);
    return event;
  });
  const late = { channel, name: 'late' };
  const writer = await writeSealedStream(ann, { ...late, contract: 'conflated' });
  writer.send(Buffer.from('after'));
  await writer.flush();
  const frame = await new Promise<StreamFrame>((resolve) => readStream(team.owner, late, resolve));
  const secrets = await secretsOf();
  expect(secrets).toHaveLength(2);
  for (const secret of secrets) expect(() => openByHand(secret, late, frame)).toThrow('unable to authenticate');
});

test('no more conflated values wait to be sealed than the relay would keep', async () => {
  const { writer } = await room('conflated');
  for (let i = 0; i <= 10_000; i++) writer.send(new Uint8Array(), `${i}`);
  await expect(writer.flush()).rejects.toThrow('too many waited');
  writer.close();
});

test('a frame that is changed, moved, replayed or put in another name does not open', async () => {
  const { channel, address, eve, send, secretsOf, keyEvents, opener } = await room('volatile');
  const frame = await send('genuine', 'k');
  const { outcomeOf, opener: opening } = opener();
  for (const at of [0, 1, 18, 21, 22, frame.payload.length - 1]) {
    const payload = frame.payload.map((byte, i) => (i === at ? byte ^ 1 : byte));
    expect(await outcomeOf({ ...frame, payload })).toBe('invalid');
  }
  for (const change of [
    { key: 'other' },
    { payload: frame.payload.subarray(0, -1) },
    { payload: Buffer.from('plain') },
  ])
    expect(await outcomeOf({ ...frame, ...change })).toBe('invalid');
  expect(await opener({ channel, name: 'other' }).outcomeOf(frame)).toBe('invalid');

  // Eve holds the key, and publishes its wraps as her own.
  const [[secret], [{ kind, tags }]] = [await secretsOf(), await keyEvents()];
  await eve.publish({ kind, tags });
  const own = generationOf(channel, eve.pubkey, secret);
  await eve.publish({ kind, tags: tags.map((tag) => (tag[0] === 'G' ? ['G', own] : tag)) });
  const renamed = Buffer.from(frame.payload);
  renamed.write(own, 2, 'hex');
  opening.take({ ...frame, sender: eve.pubkey });
  expect(await outcomeOf({ ...frame, sender: eve.pubkey, payload: renamed })).toBe('invalid');
  for (const [at, sender] of [
    [{ ...address, channel: 'other' }, frame.sender],
    [address, eve.pubkey],
  ])
    expect(() => openByHand(secret, at, { ...frame, sender })).toThrow('unable to authenticate');
  expect([await outcomeOf(frame), await outcomeOf(frame)]).toEqual(['k=genuine', 'replayed']);
});

test('conflated values are sealed again after a removal, and someone who joins later gets them', async () => {
  const { channel, address, eve, wire, writer, send, read, enter, secretsOf, keyEvents } = await room('conflated');
  await send('1', 'a');
  await send('2', 'b');
  const [old] = await secretsOf();
  await team.owner.manage('revokegrant', eve.pubkey, { channel });
  await writer.refresh();
  await expect.poll(() => wire.length, SOON).toBe(4);
  for (const frame of wire.slice(2)) expect(() => openByHand(old, address, frame)).toThrow('unable to authenticate');
  const got = await read(await enter());
  await expect.poll(() => got.toSorted(), SOON).toEqual(['a=1', 'b=2']);
  expect(new Set((await keyEvents()).map((event) => tagValue(event, 'G'))).size).toBe(2);
});

test('a large channel takes several key events, and only trusted members get a key', async () => {
  let distrusted: string;
  const { channel, eve, writer, send, read, keyEvents } = await room('volatile', {
    trusts: (key) => key !== distrusted,
  });
  const crowd = [...Array.from({ length: 205 }, () => newKey().pubkey), '0'.repeat(64)];
  const added = await team.deployment.meridian([
    'grant',
    'add',
    ...crowd,
    '--host',
    '127.0.0.1',
    '--role',
    'member',
    '--channel',
    channel,
  ]);
  expect(added).toMatchObject({ status: 0 });
  await expect.poll(async () => (await keyEvents()).flatMap((event) => tagValues(event, 'W')), SOON).toHaveLength(209);
  distrusted = eve.pubkey;
  await writer.refresh();
  const got = await read();
  const { generation } = readHeader((await send('for the trusted')).payload);
  const wraps = (await keyEvents())
    .filter((event) => tagValue(event, 'G') === generation)
    .map((event) => tagValues(event, 'W'));
  // The first 200 members include the one that is nobody's key.
  expect(wraps.map(({ length }) => length).sort()).toEqual([199, 9]);
  expect(wraps.flat()).not.toContain(eve.pubkey);
  await expect.poll(() => got, SOON).toEqual(['for the trusted']);
});

test('a guest gets the key, and the relay that the channel is shared with does not', async () => {
  const { channel, ann, bob, eve, writer, keyEvents } = await room('volatile');
  const [peer, guest] = [await mockPeer('127.0.0.1'), await team.member()];
  await team.owner.manage('offershare', channel, peer.url);
  await team.owner.manage('addgrant', guest.pubkey, 'guest', { channel });
  await expect
    .poll(() => ann.manage('listmembers', channel), SOON)
    .toContainEqual({ pubkey: peer.key.pubkey, role: 'guest' });
  await writer.refresh();
  const holders = (await keyEvents()).flatMap((event) => tagValues(event, 'W'));
  expect(holders.sort()).toEqual([team.owner, ann, bob, eve, guest].map(({ pubkey }) => pubkey).sort());
});

test('a writer that is removed ends, and a plain frame in a sealed stream is not passed on', async () => {
  const ends: Error[] = [];
  const { channel, address, ann, bob, eve, writer } = await room('volatile', { onEnd: (cause) => ends.push(cause) });
  const outcomes: string[] = [];
  await readSealedStream(bob, address, () => outcomes.push('opened'), {
    onUnopened: (_, cause) => outcomes.push(cause),
  });
  (await writeStream(eve, { ...address, contract: 'volatile' })).send(Buffer.alloc(100, 'plain'));
  await expect.poll(() => outcomes, SOON).toEqual(['invalid']);
  await team.owner.manage('revokegrant', ann.pubkey, { channel });
  await expect.poll(() => ends, SOON).toMatchObject([{ prefix: 'restricted' }]);
  expect(() => writer.send(new Uint8Array(1))).toThrow();
});

test('the example of docs/sealed-streams.md prints what the page says, in Node and in a browser', async () => {
  const [[program], [output]] = ['js', 'text'].map((language) => blocksOf('sealed-streams.md', language));
  const { env } = await team.member();
  const args = ['--input-type=module', '--eval', program];
  expect((await promisify(execFile)(process.execPath, args, { cwd: ROOT, env })).stdout).toBe(`${output}\n`);

  const { outputFiles } = await build({
    stdin: { contents: program, resolveDir: join(ROOT, 'docs') },
    define: { 'process.env': JSON.stringify(env) },
    ...{ bundle: true, format: 'esm', write: false },
  });
  const browser = await launchBrowser();
  onTestFinished(browser.close);
  const page = await browser.open(`${team.owner.origin}/readyz`);
  const printed: string[] = [];
  page.on('console', (message) => message.type() === 'log' && printed.push(message.text()));
  await page.evaluate(`(async () => {${outputFiles[0].text}})()`);
  await expect.poll(() => printed.join('\n'), SOON).toBe(output);
});
