import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { arraysToLines } from '../../ops/transfer/json-array.ts';
import { blossom, sha256, someBytes, token } from '../media/blossom.ts';
import { publishAll, useDeployment } from '../support/acceptance.ts';
import { newKey } from '../support/keys.ts';
import { importText } from '../support/transfer.ts';
import { far } from '../sync/far.ts';
import { team } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

describe('importing a JSON array', () => {
  const key = newKey();
  const notes = ['plain', '"},{"],[', 'ends in \\', 'a\nb 😀'].map((content) =>
    key.sign({ content, tags: [['t', ']']] }),
  );

  test.each([
    ['on one line', JSON.stringify(notes)],
    ['pretty-printed, with a byte-order mark', `\ufeff${JSON.stringify(notes, null, 2).replaceAll('\n', '\r\n')}\n`],
    ['of messages', JSON.stringify(notes.map((note) => ['EVENT', 's', note]))],
    ['in pages', `[]${JSON.stringify(notes.slice(0, 1))}\n${JSON.stringify(notes.slice(1))}`],
  ])('%s', async (_, input) => {
    expect(await importText(deployment, await deployment.community(), input)).toMatchObject({ stored: 4, told: '' });
  });

  test("the answer of POST /query goes in, gzipped and from the command's input", async () => {
    const [from, to] = [await deployment.community(), await deployment.community()];
    await publishAll(await from.connect(), ...notes);
    const answer = await from.call('/query', { body: [{}] });
    const { status, stdout } = await deployment.meridian(
      ['import', '--json', '--host', to.host],
      gzipSync(answer.text),
    );
    expect([status, JSON.parse(stdout).stored]).toEqual([0, 4]);
  });

  test('a bad element is named by its number, and an array that is cut short is reported', async () => {
    const input = JSON.stringify([notes[0], 7, notes[1], notes[2]], null, 1).slice(0, -20);
    const { stored, told } = await importText(deployment, await deployment.community(), input);
    expect([stored, told]).toEqual([2, expect.stringMatching(/^line 2: .*\nline 4: .*the JSON array is not closed/)]);
  });

  test('each chunk is passed on as it comes, wherever it ends', async () => {
    const input = Buffer.from(JSON.stringify(notes, null, 1));
    const chunks = await Readable.from(
      arraysToLines(Readable.from(Array.from(input, (byte) => Buffer.of(byte)))),
    ).toArray();
    expect(chunks).toHaveLength(input.length);
    const lines = (await text(Readable.from([Buffer.concat(chunks)]))).trim().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toEqual(notes);
  });
});

test('a pull is no failure when the other relay lists private messages and keeps them for their parties', async () => {
  const [here, there] = [await deployment.community(), await deployment.community()];
  const [note, message] = [newKey().sign(), newKey().sign()];
  await publishAll(await there.connect(), note, message);
  // As strfry does, it sends its challenge only when a filter names nothing but private kinds.
  let challenge: unknown[] | undefined;
  const { url } = await far(deployment, there, {
    down(frame) {
      if (frame[0] === 'AUTH') challenge = frame;
      return frame[0] === 'AUTH' || frame[2]?.id === message.id ? undefined : frame;
    },
    up(frame, answer) {
      if (frame[0] !== 'REQ' || !frame[2].kinds?.includes(4) || !challenge) return frame;
      answer(...challenge);
      challenge = undefined;
      return void answer('CLOSED', frame[1], 'auth-required: requested filter requires authentication');
    },
  });
  const { status, stdout, stderr } = await deployment.meridian(['sync', '--json', '--host', here.host, url]);
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { stored: 1, withheld: 1, missing: 0 }]);
  expect(stderr).toContain('only to their parties, after AUTH');
}, 60_000);

test('HEAD /upload takes a token that names no blob, and the upload does not', async () => {
  const { community, ann, stranger } = await team(deployment);
  const api = blossom(deployment.relay.port, community);
  const bytes = someBytes();
  const about = { 'x-sha-256': sha256(bytes), 'x-content-length': bytes.length, 'x-content-type': 'text/plain' };
  const ask = async (authorization: string) => (await api.send('HEAD', '/upload', { ...about, authorization })).status;
  expect(await ask(token(ann.key, 'upload'))).toBe(200);
  expect(await ask(token(stranger.key, 'upload'))).toBe(403);
  expect(await ask(token(ann.key, 'upload', ['x', sha256(someBytes())]))).toBe(401);
  expect((await api.put(ann.key, bytes, { authorization: token(ann.key, 'upload') })).status).toBe(401);
  const upper = sha256(bytes).toUpperCase();
  const sloppy = { authorization: token(ann.key, 'upload', ['x', upper]), 'x-sha-256': upper };
  expect((await api.put(ann.key, bytes, sloppy)).status).toBe(201);
});
