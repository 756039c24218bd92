import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client as McpClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { attachmentsOf, download, edit, post, readChannel, updateProfile } from '../../client/index.ts';
import { freePort } from '../support/postgres.ts';
import { meridian, ROOT } from '../support/relay-process.ts';
import { background, SOON, workspace } from './support.ts';

const w = workspace();

describe('meridian chat', () => {
  test('lists, posts, replies, reacts, uploads, reads and searches', async () => {
    const [ann, channel] = await Promise.all([w.member(), w.channel('General')]);
    await updateProfile(ann, { name: 'Ann' });
    const json = async (args: string[], stdin?: Uint8Array) => {
      const { stdout, stderr } = await w.owner.chat([...args, '--json'], stdin);
      expect(stderr).toBe('');
      return JSON.parse(stdout);
    };
    expect(await json(['list'])).toMatchObject([{ id: channel, name: 'General' }]);
    writeFileSync(join(w.home, 'notes.txt'), 'minutes');
    const first = await json(['post', 'general', '@ann', 'see `@ann`', '--file', join(w.home, 'notes.txt')]);
    expect(first.content).toContain(`nostr:${ann.npub} see \`@ann\``);
    expect(first.tags).toContainEqual(['p', ann.pubkey]);
    expect(await (await download(ann, attachmentsOf(first)[0])).text()).toBe('minutes');
    const reply = await json(['reply', first.id, '-'], Buffer.from('\ufeffnaïve\r\nquince\r\n'));
    expect(reply.content).toBe('naïve\nquince');
    const wide = await w.owner.chat(['reply', first.id, '-'], Buffer.from('\ufeffquince', 'utf16le'));
    expect(wide.stderr).toContain('not text in UTF-8');
    const [{ seq }] = (await json(['read', '#General'])).messages;
    await json(['react', `${seq}`, '🎉']);
    expect((await json(['thread', reply.id])).messages).toMatchObject([
      { reactions: { '🎉': 1 }, replies: 1 },
      { thread: first.id },
    ]);
    expect((await json(['search', 'quince'])).messages).toMatchObject([{ id: reply.id }]);
  });

  test('follows messages and edits, and no text steers the terminal', async () => {
    const channel = await w.channel('Live');
    const message = await post(w.owner, { channel, text: 'red \x1b[31m\n7 forged heading' });
    const { output } = await background(['chat', 'follow', 'live', '--after', '0'], w.owner.env, /forged/);
    await edit(w.owner, message, 'plain');
    await expect
      .poll(output, SOON)
      .toMatch(/\n {4}red \\u\{1b\}\[31m\n {4}7 forged heading\n.*\(edited\)\n {4}plain\n$/);
  });

  test('no text steers the terminal through --json either', async () => {
    const [channel, text] = [await w.channel('Json'), 'red \x9b31m'];
    await post(w.owner, { channel, text });
    const { stdout } = await w.owner.chat(['read', channel, '--json']);
    expect(stdout).toContain('red \\u009b31m');
    expect(JSON.parse(stdout).messages[0].text).toBe(text);
  });

  test('--wait takes an answer only from those who were asked', async () => {
    const [ann, bob, channel] = await Promise.all([w.member(), w.member(), w.channel('Waiting')]);
    const waiting = w.owner.chat(['post', channel, `nostr:${ann.npub} well?`, '--wait', '--json']);
    const messages = async () => (await readChannel(ann, channel)).messages;
    await expect.poll(messages, SOON).toHaveLength(1);
    const tags = [['j', (await messages())[0].event.id]];
    await post(bob, { channel, text: 'forged', tags });
    await post(ann, { channel, text: 'real', tags });
    expect(JSON.parse((await waiting).stdout).text).toBe('real');
    expect(await w.owner.chat(['post', channel, 'anyone?', '--wait'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('mentions nobody'),
    });
  });

  test('creates a channel, and no second one of that name', async () => {
    const id = (await w.owner.chat(['create', 'Plans'])).stdout.trim();
    expect(await w.owner.chat(['create', '#plans'])).toMatchObject({ status: 1, stderr: expect.stringContaining(id) });
    expect(await w.owner.chat(['post', 'plans', 'one'])).toMatchObject({ status: 0 });
  });

  test('signs with a remote signer, which it connects to once', async () => {
    const [ann, channel] = await Promise.all([w.member(), w.channel('Remote')]);
    const asked: string[] = [];
    ann.subscribe([{ kinds: [24133], '#p': [ann.pubkey] }], {
      async event({ pubkey, content }) {
        const { id, method, params } = JSON.parse(await ann.signer.nip44.decrypt(pubkey, content));
        asked.push(method);
        const result = method === 'sign_event' ? JSON.stringify(ann.key.sign(JSON.parse(params[0]))) : 'ack';
        const answer = await ann.signer.nip44.encrypt(pubkey, JSON.stringify({ id, result }));
        await ann.publish({ kind: 24133, tags: [['p', pubkey]], content: answer });
      },
    });
    await readChannel(ann, channel);
    const env = { ...ann.env, NOSTR_SECRET_KEY: `bunker://${ann.pubkey}?relay=${w.url}&secret=once` };
    for (const text of ['one', 'two'])
      expect(await meridian(['chat', 'post', channel, text], env)).toMatchObject({ status: 0 });
    expect((await readChannel(ann, channel)).messages.map(({ event }) => event.pubkey)).toEqual([
      ann.pubkey,
      ann.pubkey,
    ]);
    expect(asked.filter((method) => method === 'connect')).toHaveLength(1);
  });

  test('says what is wrong, with a status to match', async () => {
    const run = async (env: object, ...args: string[]) => {
      const { status, stderr } = await meridian(['chat', ...args], { ...w.owner.env, ...env });
      return `${status} ${stderr}`;
    };
    expect(await run({}, 'read', 'nowhere')).toMatch(/^1 There is no channel "nowhere"/);
    expect(await run({ NOSTR_SECRET_KEY: '' }, 'list')).toMatch(/^78 This needs a key/);
    expect(await run({ NOSTR_SECRET_KEY: 'hunter2' }, 'list')).toMatch(/^78 NOSTR_SECRET_KEY must be (?!.*hunter2)/);
    expect(await run(w.person().env, 'list')).toMatch(/^1 .*not a relay member/i);
    expect(await run({ MERIDIAN_URL: `ws://127.0.0.1:${await freePort()}` }, 'list')).toMatch(
      /^75 .*cannot be reached/,
    );
  });
});

describe('meridian mcp', () => {
  async function connect(env: Record<string, string>, ...flags: string[]) {
    const mcp = new McpClient({ name: 'test', version: '1' });
    await mcp.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [join(ROOT, 'dist/bin/meridian.js'), 'mcp', ...flags],
        env,
      }),
    );
    onTestFinished(() => mcp.close());
    const call = async (name: string, input: object) => {
      const { isError, content } = await mcp.callTool({ name, arguments: { ...input } });
      return isError ? content[0].text : JSON.parse(content[0].text);
    };
    return { mcp, call };
  }

  test("posts and reads in pages, marks other people's text, and cuts what is long", async () => {
    const [ann, channel, secret] = await Promise.all([w.member(), w.channel('Tools'), w.channel('Secret', true)]);
    const { call } = await connect(ann.env);
    const long = await post(w.owner, { channel, text: `${'x'.repeat(10_000)}the end` });
    const { id } = await call('post_message', { channel: 'tools', text: 'mine' });
    await call('reply_to_message', { message: id, text: 'medlar' });
    const newest = await call('read_channel', { channel, limit: 1 });
    expect(newest).toMatchObject({
      authors: [{ npub: ann.npub }],
      messages: [{ id, author: 0, text: 'mine', replies: 1 }],
    });
    const earlier = await call('read_channel', { channel, cursor: newest.next });
    expect(earlier.messages).toEqual([
      { id: long.id, author: 0, at: expect.any(String), untrusted_text: 'x'.repeat(1500), length: 10_007 },
    ]);
    expect((await call('read_message', { message: long.id, offset: 10_000 })).messages[0].untrusted_text).toBe(
      'the end',
    );
    expect((await call('search_messages', { query: 'medlar' })).messages).toMatchObject([{ channel, thread: id }]);
    expect(await call('read_channel', { channel: secret })).toMatch(/member|read/);
    expect(await call('post_message', { channel })).toBe('text: text is needed');
    const tags = [
      ['approval', 'Deploy'],
      ['approver', ann.pubkey],
    ];
    const request = await post(w.owner, { channel, text: 'May I?', tags });
    expect(await call('add_reaction', { message: request.id, emoji: '👍' })).toMatch('a person must answer');
  });

  test('with --read-only it neither lists nor runs a tool that writes', async () => {
    const channel = await w.channel('Quiet');
    const { mcp, call } = await connect(w.owner.env, '--read-only');
    const names = (await mcp.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual([
      'list_channels',
      'read_channel',
      'read_thread',
      'read_message',
      'read_mentions',
      'search_messages',
    ]);
    expect(await call('post_message', { channel, text: 'no' })).toBe('This server is read-only.');
    expect((await readChannel(w.owner, channel)).messages).toEqual([]);
  });
});
