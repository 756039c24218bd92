// Default settings, on two pods behind a proxy. Addresses are those that the proxy reports.
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../../perf/load/random.ts';
import { createSigner, throwawayKey } from '../../../perf/load/signer.ts';
import type { Mode } from '../../../schema/community.ts';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { useTwoPods } from '../cluster/helpers.ts';
import { ACCEPTED, DUPLICATE, publishAll, reason, refused } from '../support/acceptance.ts';
import { Client } from '../support/client.ts';
import type { TestPod } from '../support/cluster.ts';
import { type Key, newKey } from '../support/keys.ts';

const pair = useTwoPods({
  direct: true,
  env: { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined, MERIDIAN_TRUSTED_PROXIES: '127.0.0.1' },
});

const HOME = '192.0.2.1';
const AWAY = '198.51.100.1';
const ADVERT = 'Claim your free airdrop before the offer ends tonight';

const random = seededRandom('floods');
const signer = createSigner('floods');
const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));
const words = () => times(8, () => times(5, () => String.fromCharCode(97 + random(26))).join('')).join(' ');
let keys = 0;
const freshKey = () => throwawayKey(`floods ${keys++}`);
const sign = (template: Partial<EventTemplate> = {}, key = freshKey()): NostrEvent =>
  signer(key, { kind: 1, created_at: nowSeconds(), tags: [], content: words(), ...template });

async function setUp(mode: Mode = 'open') {
  const community = await pair.cluster.community(mode);
  const from = (address: string, pod: TestPod = pair.a) =>
    Client.connect(pod.process.port, { host: community.host, headers: { 'x-forwarded-for': address } });
  const post = (address: string, body: unknown, path = '/events', as?: Key) =>
    community.call(pair.a, path, { body, as, headers: { 'x-forwarded-for': address } });
  const rpc = async (method: string, params: unknown[], as = community.owner) =>
    (await post('203.0.113.1', { method, params }, '/', as)).json;
  return { community, from, post, rpc, client: await from(HOME), owner: community.owner };
}

/** How many get in. The others must be told why. */
async function flood(client: Client, events: NostrEvent[], cause: string): Promise<number> {
  for (const event of events) client.send('EVENT', event);
  let accepted = 0;
  for (const { id } of events) {
    const answer = await client.ok(id);
    if (answer.ok) accepted++;
    else expect(answer).toEqual(refused('rate-limited', `${cause}.*; retry in \\d+ s$`));
  }
  return accepted;
}

/** Allowances refill while a flood runs. */
const about = (size: number) => expect.toSatisfy((count: number) => count >= size && count <= size * 1.1);

describe('a flood is stopped', () => {
  test('of fresh keys: on a socket, over HTTP and on the other pod, and nobody else is held up', async () => {
    const { client, from, post, owner } = await setUp();
    expect(
      await flood(
        client,
        times(120, () => sign()),
        'new keys',
      ),
    ).toBe(50);
    expect(await client.count({ kinds: [1] })).toBe(50);
    const overHttp = await post(HOME, sign());
    expect([overHttp.status, overHttp.text]).toEqual([429, expect.stringContaining('too many new keys')]);
    const others = [0, 7, 20_100, 30_023].map((kind) => sign({ kind }));
    others.push(sign({ created_at: 1_600_000_000 }), sign({ kind: 9007, tags: [['h', 'spam']] }));
    expect(await flood(await from(HOME, pair.b), others, 'new keys')).toBe(0);

    await publishAll(client, owner.sign());
    await publishAll(await from(AWAY), sign());
    await publishAll((await setUp()).client, sign());
  });

  test('of fresh keys over HTTP, from all over one /64', async () => {
    const { post } = await setUp();
    const answers = await Promise.all(times(70, (i) => post(`2001:db8:0:1::${i + 1}`, sign())));
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(50);
    expect((await post('2001:db8:0:2::1', sign())).status).toBe(200);
  });

  test('of many notes by a few new keys, which the other pod also takes for new', async () => {
    const { client, from } = await setUp();
    const few = times(5, freshKey);
    const notes = (count: number) => times(count, (i) => sign({}, few[i % few.length]));
    const accepted = await flood(client, notes(600), 'events by new keys');
    expect(accepted + (await flood(await from(HOME, pair.b), notes(100), 'events by new keys'))).toEqual(about(500));
  });

  test('of gift wraps, and of the deletions and invite codes of unknown keys', async () => {
    const { client, owner } = await setUp();
    const author = newKey();
    const note = author.sign();
    await publishAll(client, note);
    const tags = [
      ['p', owner.pubkey],
      ['e', note.id],
    ];
    const events = times(700, (i) => sign({ kind: i % 10 ? 1059 : 5, tags }));
    expect(await flood(client, events, 'gift wraps')).toEqual(about(500));
    await publishAll(client, author.sign({ kind: 5, tags }));
  });

  test('whose keys first send something that is not counted as a new key', async () => {
    const { client, rpc, from, owner } = await setUp();
    await publishAll(client, owner.sign({ kind: 9007, tags: [['h', 'lobby']] }));
    await publishAll(
      client,
      owner.sign({
        kind: 9009,
        tags: [
          ['h', 'lobby'],
          ['code', 'c'],
        ],
      }),
    );
    await rpc('changesettings', [{ limits: { strangersPerHour: 3 } }]);
    const some = times(6, freshKey);
    for (const key of some) {
      const join = sign(
        {
          kind: 9021,
          tags: [
            ['h', 'lobby'],
            ['code', 'c'],
          ],
        },
        key,
      );
      for (const event of [sign({ kind: 5, tags: [['e', join.pubkey]] }, key), sign({ kind: 28_934 }, key), join])
        expect(await client.publish(event)).toMatchObject({ ok: true });
    }
    expect(
      await flood(
        await from(HOME, pair.b),
        some.map((key) => sign({}, key)),
        'new keys',
      ),
    ).toBe(3);
  });

  test.each([
    ['as it is', () => ADVERT],
    [
      'in disguise',
      (i: number) => `${i % 2 ? ADVERT.toUpperCase() : ADVERT.replace('free', 'ｆｒ\u200bｅｅ')}${'!'.repeat(i)}`,
    ],
    ['with a link, a mention and a serial number', (i: number) => `nostr:npub1x${i} see https://spam.example/a #${i}`],
  ])('of one text from many keys and addresses, %s', async (_, text) => {
    const { post, from, owner } = await setUp();
    const statuses = [];
    for (let i = 0; i < 20; i++) statuses.push((await post(`198.51.100.${i}`, sign({ content: text(i) }))).status);
    expect(statuses).toEqual(times(20, (i) => (i <= 10 ? 200 : 429)));
    // Each pod lets in the first copy that it sees.
    const client = await from(HOME, pair.b);
    expect(
      await flood(
        client,
        times(30, (i) => sign({ content: text(i) })),
        'sent this text',
      ),
    ).toBe(1);
    await publishAll(client, owner.sign({ content: text(0) }));
  });

  test('of mentions in a curated community, by fresh keys or by one, while messages pass', async () => {
    const { client, from, post, owner } = await setUp('curated');
    const tags = [['p', owner.pubkey]];
    expect(
      await flood(
        client,
        times(70, () => sign({ tags })),
        'new keys',
      ),
    ).toBe(50);
    const [key, away] = [freshKey(), await from(AWAY)];
    expect(
      await flood(
        away,
        times(70, () => sign({ tags }, key)),
        'events for members',
      ),
    ).toBe(50);
    expect((await post(AWAY, sign({ tags }, key))).status).toBe(429);
    await publishAll(away, ...times(60, () => sign({ kind: 1059, tags })), sign({ kind: 4, tags }, key));
    await publishAll(away, ...times(60, () => owner.sign()));
    expect(await away.publish(sign({ kind: 5, tags: [['e', 'a'.repeat(64)]] }, key))).toMatchObject({ ok: true });
  });
});

describe('ordinary traffic passes', () => {
  test("a first-time user's burst, with years of history and private messages", async () => {
    const { client, owner } = await setUp();
    const key = freshKey();
    await publishAll(
      client,
      ...[0, 3, 10_000, 10_002, 10_050].map((kind) => sign({ kind }, key)),
      ...times(200, (i) => sign(i % 2 ? {} : { kind: 7, content: '+', tags: [['t', `${i}`]] }, key)),
      ...times(600, (i) => sign({ created_at: nowSeconds() - (i + 2) * 86_400 }, key)),
      ...times(300, () => sign({ kind: 1059, tags: [['p', owner.pubkey]] })),
    );
  });

  test('behind one address: newcomers, any number who have written before, and what a member sends', async () => {
    const { community, client, from, post, owner } = await setUp();
    const regulars = times(120, freshKey);
    // Some have written only what others cannot read, and no pod has seen any of them.
    const old = regulars.map((key, i) => sign(i % 2 ? {} : { kind: 4, tags: [['p', owner.pubkey]] }, key));
    await publishAll(await community.connect(pair.b, owner), ...old);
    const crowd = [...regulars, ...times(50, freshKey)];
    await publishAll(client, ...crowd.flatMap((key) => times(3, () => sign({}, key))));
    expect(await client.publish(sign())).toEqual(refused('rate-limited', 'new keys'));
    // The address's allowance is used up, and none of these needs it.
    expect(await client.publish(old[1])).toEqual(DUPLICATE);
    await publishAll(client, sign({ kind: 24_133, tags: [['p', owner.pubkey]] }));
    expect((await post(HOME, sign(), '/events', owner)).status).toBe(200);
    await publishAll(await from(AWAY), sign());
  });

  test('many people who say the same short thing, react, or repost one note', async () => {
    const { client } = await setUp();
    const note = sign();
    const tags = [['e', note.id]];
    const same = [
      ...['gm', '+', 'Good morning everyone ☀️', 'Happy new year!', '🤙'].map((content) => ({ content })),
      { kind: 7, content: '+', tags },
      { kind: 6, content: JSON.stringify(note), tags },
    ];
    await publishAll(client, note, ...times(40, freshKey).flatMap((key) => same.map((each) => sign(each, key))));
  });
});

test('proof of work spares members, remote signers and deletions', async () => {
  const { client, rpc, owner } = await setUp();
  const [member, stranger] = [newKey(), newKey()];
  const note = stranger.sign();
  await publishAll(client, note);
  await rpc('addgrant', [member.pubkey, 'member']);
  await rpc('changesettings', [{ minPow: 40 }]);
  const tags = [['p', owner.pubkey]];
  for (const kind of [1, 1059]) expect(await client.publish(stranger.sign({ kind, tags }))).toEqual(refused('pow'));
  await publishAll(client, owner.sign(), member.sign(), sign({ kind: 24_133, tags }));
  await publishAll(client, stranger.sign({ kind: 5, tags: [['e', note.id]] }));
  expect(await client.query({ ids: [note.id] })).toEqual([]);
  await client.auth(member);
  await publishAll(client, sign({ kind: 1059, tags }));
});

test('slow mode holds each person to one message on both pods, and spares moderators and reactions', async () => {
  const { community, client, from, post, rpc, owner } = await setUp();
  const [ann, bob] = [newKey(), newKey()];
  const h = ['h', 'busy'];
  const say = (key: Key, channel = h) => key.sign({ kind: 9, tags: [channel] });
  const metadata = async () => (await client.query({ kinds: [39_000], '#d': ['busy'] }))[0].tags;
  await rpc('addgrant', [ann.pubkey, 'member']);
  await publishAll(client, owner.sign({ kind: 9007, tags: [h, ['name', 'Busy']] }));
  await publishAll(client, owner.sign({ kind: 9007, tags: [['h', 'calm']] }));
  const edit = (key: Key, ...tag: string[]) => client.publish(key.sign({ kind: 9002, tags: [h, tag] }));
  expect(await edit(ann, 'slow_mode', '600')).toEqual(refused('restricted'));
  expect((await rpc('setslowmode', ['busy', 600], ann)).error).toEqual(reason('restricted'));
  expect(await edit(owner, 'slow_mode', 'soon')).toEqual(refused('invalid', 'seconds from 0 to 86400'));
  expect(await edit(owner, 'slow_mode', '600')).toEqual(ACCEPTED);
  await expect.poll(metadata).toEqual(
    expect.arrayContaining([
      ['slow_mode', '600'],
      ['name', 'Busy'],
    ]),
  );
  expect(await edit(owner, 'name', 'Busier')).toEqual(ACCEPTED);

  const first = say(ann);
  expect(await flood(client, [first, say(ann), say(ann)], 'one message in 600 s')).toBe(1);
  expect(await client.publish(first)).toEqual(DUPLICATE);
  expect((await post(AWAY, say(ann))).status).toBe(429);
  const other = await community.connect(pair.b, ann);
  await expect.poll(async () => (await other.query({ ids: [first.id] })).length).toBe(1);
  expect(await other.publish(say(ann))).toEqual(refused('rate-limited', 'one message'));
  const reaction = ann.sign({ kind: 7, tags: [h, ['e', first.id]] });
  await publishAll(await from(AWAY), say(bob), say(owner), say(owner), reaction, say(ann, ['h', 'calm']));

  expect(await rpc('setslowmode', ['busy', 0])).toMatchObject({ result: true });
  await publishAll(client, say(ann), say(ann));
  await expect.poll(metadata).not.toContainEqual(['slow_mode', '600']);
});

test('a reply cannot get around slow mode by leaving out the h tag of a private channel', async () => {
  const { community, rpc, owner } = await setUp();
  const ann = newKey();
  const h = ['h', 'staff'];
  const [owners, anns] = [await community.connect(pair.a, owner), await community.connect(pair.a, ann)];
  const first = owner.sign({ kind: 9, tags: [h] });
  await publishAll(owners, owner.sign({ kind: 9007, tags: [h, ['private']] }));
  await publishAll(owners, owner.sign({ kind: 9000, tags: [h, ['p', ann.pubkey]] }), first);
  const reply = (key: Key, kind: number, ...tags: string[][]) =>
    key.sign({ kind, tags: [['e', first.id, '', 'reply'], ...tags] });
  await publishAll(anns, reply(ann, 9));
  await rpc('setslowmode', ['staff', 600]);
  for (const kind of [1, 9, 1111]) expect(await anns.publish(reply(ann, kind))).toEqual(refused('invalid', 'h tag'));
  await publishAll(anns, reply(ann, 9, h), reply(ann, 7));
  await publishAll(owners, reply(owner, 9));
});

test('a ban takes a range, and an IPv6 address means its /64', async () => {
  const { client, from, post, rpc } = await setUp();
  const elsewhere = await from('2001:db8:1:2:aaaa::1', pair.b);
  for (const range of ['192.0.2.77/24', '2001:DB8:1:2::5']) await rpc('blockip', [range, 'spam']);
  await Promise.all([client.closed, elsewhere.closed]);
  expect((await rpc('listblockedips', [])).result.map(({ ip }) => ip)).toEqual(['192.0.2.0/24', '2001:db8:1:2::/64']);
  await expect(from('192.0.2.200')).rejects.toThrow('403');
  const statuses = (...addresses: string[]) =>
    Promise.all(addresses.map(async (ip) => (await post(ip, sign())).status));
  expect(await statuses('192.0.2.255', '192.0.3.0', '2001:db8:1:2:f::', '2001:db8:1:3::')).toEqual([
    403, 200, 403, 200,
  ]);
  for (const bad of ['192.0.2.0/33', 'example.com', 7])
    expect((await rpc('blockip', [bad])).error).toEqual(reason('invalid', 'CIDR range'));
  for (const range of ['192.0.2.0/24', '2001:db8:1:2::9']) await rpc('unblockip', [range]);
  expect(await statuses(HOME, '2001:db8:1:2::5')).toEqual([200, 200]);
});
