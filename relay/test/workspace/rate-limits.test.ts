import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { WINDOW_MS } from '../../../schema/limits.ts';
import { publishAll, reason, refused, useDeployment } from '../support/acceptance.ts';
import { newKey } from '../support/keys.ts';
import { team } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined });

const RETRY = 'retry in \\d+ s$';
const windowNow = () => Math.floor(Date.now() / WINDOW_MS);

/** Runs a scenario in a fresh community with these limits, and again if a new window began in the middle of it. */
async function inOneWindow(limits, scenario, mode = 'open') {
  for (;;) {
    const people = await team(deployment, mode);
    await deployment.store.directory.change(people.community.id, () => ({ settings: { limits } }));
    await people.owner.call('listgrants');
    const began = windowNow();
    try {
      return await scenario(people);
    } catch (error) {
      if (windowNow() === began) throw error;
    }
  }
}

/** How many attempts pass before the first refusal, and its text. */
async function untilRefused(attempt) {
  for (let passed = 0; passed < 200; passed++) {
    const message = await attempt();
    if (message) return { passed, message };
  }
  throw new Error('Nothing was refused');
}

const posting = (client, key) => async () => (await client.publish(key.sign())).message;

test("an ordinary client's start-up burst passes, as a visitor and as a guest", async () => {
  const { community, owner, ann } = await team(deployment, 'open');
  await owner.call('addgrant', ann.pubkey, 'guest');
  for (const keys of [[], [ann.key]]) {
    const [client] = await Promise.all(Array.from({ length: 10 }, () => community.connect(keys)));
    const filters = Array.from({ length: 300 }, (_, i) => ({ kinds: [0, 1, 3], '#t': [`${i}`] }));
    const answers = await Promise.all(filters.map((filter, i) => client.subscribe(`${i}`, filter)));
    expect(answers.filter(({ closed }) => closed)).toEqual([]);
    await publishAll(client, ...Array.from({ length: 60 }, () => ann.key.sign()));
  }
});

test("a key's limit survives a reconnect, covers HTTP, spares others, and lifts when the refusal said", async () => {
  const { bob, seconds } = await inOneWindow({ rateEvents: 4 }, async ({ community, ann, bob }) => {
    expect(await untilRefused(posting(bob.client, bob.key))).toEqual({
      passed: 4,
      message: reason('rate-limited', `key; ${RETRY}`),
    });
    await bob.client.close();
    const client = await community.connect(bob.key);
    expect(await client.publish(bob.key.sign())).toEqual(refused('rate-limited', RETRY));
    const { status, headers } = await bob.http('/events', bob.key.sign());
    expect(status).toBe(429);
    await ann.post(1);
    return { bob: { client, key: bob.key }, seconds: Number(headers['retry-after']) };
  });
  await sleep(seconds * 1000 + 10);
  expect((await bob.client.publish(bob.key.sign())).ok).toBe(true);
});

test('each class has its share, and fresh keys share their address', () =>
  inOneWindow({ rateEvents: 4 }, async ({ community, owner, person, ann }) => {
    const [guest, agent] = [await person(), await person()];
    await owner.call('addgrant', guest.pubkey, 'guest');
    await agent.http('/api/invites/claim', await owner.call('createinvite', { class: 'agent', kinds: [1] }));
    expect((await untilRefused(posting(guest.client, guest.key))).passed).toBe(2);
    expect((await untilRefused(posting(agent.client, agent.key))).passed).toBe(12);
    const freshKey = async () => {
      const key = newKey();
      return posting(await community.connect(key), key)();
    };
    expect(await untilRefused(freshKey)).toEqual({ passed: 12, message: reason('rate-limited', 'address') });
    await ann.post(1);
  }));

test('visitors from many addresses share their community, and no other', () =>
  inOneWindow({ rateEvents: 1 }, async ({ community, ann }) => {
    const event = ann.key.sign();
    const from = async (i) => {
      const client = await community.connect([], { localAddress: `127.0.1.${i + 1}` });
      return Promise.all([0, 1, 2].map(() => client.publish(event)));
    };
    const answers = (await Promise.all(Array.from({ length: 70 }, (_, i) => from(i)))).flat();
    expect(answers.filter(({ ok }) => !ok)).toEqual(Array(10).fill(refused('rate-limited', 'community')));
    await ann.post(1);
    await publishAll(await (await deployment.community()).connect(), event);
  }));

test('requests, bytes and connections are limited too', async () => {
  await inOneWindow({ rateRequests: 5 }, async ({ ann }) => {
    const request = async () => (await ann.client.subscribe('same', { limit: 0 })).closed;
    expect(await untilRefused(request)).toEqual({ passed: 5, message: reason('rate-limited', `requests.*${RETRY}`) });
  });
  await inOneWindow({ rateBytes: 25_000 }, async ({ ann }) => {
    const large = async () => (await ann.try(1, [], 'x'.repeat(10_000))).message;
    expect(await untilRefused(large)).toEqual({ passed: 2, message: reason('rate-limited', `bytes.*${RETRY}`) });
  });
  await inOneWindow({ rateConnections: 2 }, async ({ community }) => {
    const connect = () =>
      community.connect([], { localAddress: '127.0.2.1' }).then(
        () => '',
        ({ message }) => message,
      );
    expect(await untilRefused(connect)).toEqual({ passed: 6, message: expect.stringContaining('429') });
  });
});

test('a deletion costs one event, unless it withdraws an invite and so is a command', async () => {
  await inOneWindow({ rateEvents: 8 }, async ({ ann, bob }) => {
    const deleting = async () => (await ann.try(5, [['e', ann.pubkey]])).message;
    expect((await untilRefused(deleting)).passed).toBe(8);
    const withdraw = () => bob.tryIn('g', 5, ['code', 'x']);
    expect((await withdraw()).message).not.toMatch(/^rate-limited/);
    expect(await withdraw()).toEqual(refused('rate-limited'));
    expect(await bob.client.publish({ ...bob.sign(5), tags: [null] })).toEqual(refused('invalid'));
  });
});
