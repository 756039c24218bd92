import { expect, test } from 'vitest';
import { keySigner, readStream, UNREACHABLE, writeStream } from '../../client/index.ts';
import { peopleAt, workspace } from '../sdk/support.ts';
import { newKey } from '../support/keys.ts';
import { startProxy } from '../support/proxy.ts';
import { SOON } from './support.ts';

const site = workspace({ MERIDIAN_CONSUMERS: 'none' });
const bytes = (text: string) => new TextEncoder().encode(text);

async function listen(client, channel: string, name = 's') {
  const seen = { frames: [], lost: 0, problems: [], ends: [] };
  const reader = await readStream(
    client,
    { channel, name },
    ({ sender, key, payload }) => seen.frames.push({ sender, key, text: Buffer.from(payload).toString() }),
    {
      onLost: (frames) => (seen.lost += frames),
      onProblem: (problem) => seen.problems.push(problem),
      onEnd: (cause) => seen.ends.push(cause.message),
    },
  );
  const texts = () => seen.frames.map(({ text }) => text);
  return Object.assign(seen, reader, { texts, gets: (...all: string[]) => expect.poll(texts, SOON).toEqual(all) });
}

test('frames arrive whole and in order with their sender and key, though the caller reuses its buffer', async () => {
  const [channel, member] = await Promise.all([site.channel('order'), site.member()]);
  const reader = await listen(member, channel);
  const writer = await writeStream(site.owner, { channel, name: 's', contract: 'volatile' });
  const reused = new Uint8Array(5);
  const many = Array.from({ length: 10_000 }, (_, i) => String(i).padStart(5));
  for (const text of many) {
    reused.set(bytes(text));
    writer.send(reused);
  }
  const longest = 'x'.repeat(256 * 1024 - 12);
  writer.send(bytes(longest));
  writer.send(new Uint8Array(), '\ufeffé/😀');
  await writer.flush();
  await reader.gets(...many, longest, '');
  expect(reader.frames[0]).toEqual({ sender: site.owner.pubkey, key: undefined, text: many[0] });
  expect(reader.frames.at(-1).key).toBe('\ufeffé/😀');

  expect(() => writer.send(bytes(`${longest}x`))).toThrow('at most 262132 bytes');
  expect(() => writer.send(reused, 'é'.repeat(128))).toThrow('A key has at most 255 bytes');
  expect(() => writer.send('text' as never)).toThrow('Uint8Array');
  writer.send(bytes('last'));
  writer.close();
  expect(() => writer.send(reused)).toThrow('The stream was closed');
  await expect.poll(() => reader.texts().at(-1), SOON).toBe('last');
});

test('each of two readers in one client gets the values, and more streams than a socket holds all open', async () => {
  const channel = await site.channel('values');
  const writer = await writeStream(site.owner, { channel, name: 's', contract: 'conflated' });
  for (const text of ['a1', 'b1', 'a2']) writer.send(bytes(text), text[0]);
  await writer.flush();
  writer.close();
  const [first, second] = [await listen(site.owner, channel), await listen(site.owner, channel)];
  for (const reader of [first, second]) await expect.poll(() => reader.texts().sort(), SOON).toEqual(['a2', 'b1']);
  const others = await Promise.all(Array.from({ length: 300 }, (_, i) => listen(site.owner, channel, `n${i}`)));
  for (const reader of [first, second, ...others]) reader.close();
});

test('a refusal rejects the opening, and a removal ends the reader, the writer and its flush', async () => {
  const [channel, member] = await Promise.all([site.channel('closed', true), site.member()]);
  const address = { channel, name: 's', contract: 'volatile' } as const;
  await expect(listen(member, channel)).rejects.toMatchObject({ prefix: 'restricted' });
  await expect(writeStream(site.owner, { ...address, name: '' })).rejects.toThrow('1 to 200 characters');
  await expect(writeStream(site.owner, { ...address, contract: 'x' as never })).rejects.toThrow(
    'volatile or conflated',
  );
  await site.owner.manage('addgrant', member.pubkey, 'member', { channel });
  const [reader, writer] = [await listen(member, channel), await writeStream(member, address)];
  await site.owner.manage('banpubkey', member.pubkey);
  await expect(writer.flush()).rejects.toThrow('You are banned');
  expect(() => writer.send(bytes('later'))).toThrow('You are banned');
  await expect.poll(() => reader.ends, SOON).toEqual(['You are banned from this community.']);
  expect(reader.frames).toEqual([]);
});

test('another signer, or closing the client, ends its streams', async () => {
  const [channel, one, two] = await Promise.all([site.channel('signers'), site.member(), site.member()]);
  const [first, second] = [await listen(one, channel), await listen(two, channel)];
  one.setSigner(keySigner(newKey().secret));
  two.close();
  expect([first.ends, second.ends]).toEqual([['You signed out.'], ['The client was closed.']]);
  await expect(listen(one, channel)).rejects.toThrow('Not a relay member');
  await expect(listen(two, channel)).rejects.toThrow('The client was closed');
});

test('across a lost connection and a restart, streams reopen, values come back, and flush tells of a doubt', async () => {
  const channel = await site.channel('restart');
  const proxy = await startProxy(() => site.deployment.relay.port);
  const far = peopleAt(`ws://127.0.0.1:${proxy.port}`, site.owner.key);
  const reader = await listen(far.owner, channel);
  const [volatile, conflated] = await Promise.all(
    (['volatile', 'conflated'] as const).map((contract) => writeStream(far.owner, { channel, name: 's', contract })),
  );
  conflated.send(bytes('kept'), 'k');
  await reader.gets('kept');

  proxy.hold();
  volatile.send(bytes('cut off'));
  const doubted = expect(volatile.flush()).rejects.toBe(UNREACHABLE);
  await site.deployment.relay.kill();
  proxy.reset();
  await doubted;
  volatile.send(bytes('waited'));
  await site.deployment.restart();
  await Promise.all([volatile.flush(), conflated.flush()]);
  await expect.poll(() => reader.problems.at(-1), SOON).toBeUndefined();
  volatile.send(bytes('after'));
  await expect.poll(() => reader.texts().slice(1), SOON).toEqual(expect.arrayContaining(['kept', 'after']));
  expect(reader.texts()).not.toContain('cut off');
  expect(reader.problems).toContain(UNREACHABLE);
  far.close();
  proxy.close();
});
