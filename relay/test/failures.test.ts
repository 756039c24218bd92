import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { NostrEvent } from '../../schema/event.ts';
import {
  ACCEPTED,
  EVENTUALLY,
  expectStored,
  newestFirst,
  openCommunity,
  publishAll,
  reason,
  refused,
  useDeployment,
} from './support/acceptance.ts';
import { deploy, TRANSPORTS } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';
import { startPostgres } from './support/postgres.ts';
import { startRelay } from './support/relay-process.ts';

const QUIET = { MERIDIAN_CONSUMERS: 'none' };
const author = newKey();
const notes = Array.from({ length: 160 }, () => author.sign());

/** Keeps several writers busy, and calls `crash` part of the way through. Returns what was acknowledged. */
async function writeUntilCrash(community, crash: () => Promise<unknown>): Promise<NostrEvent[]> {
  const writers = await Promise.all(Array.from({ length: 8 }, () => community.connect()));
  const acknowledged: NostrEvent[] = [];
  const queue = notes.values();
  let crashing: Promise<unknown> | undefined;
  await Promise.all(
    writers.map(async (writer) => {
      for (const event of queue) {
        const answer = await writer
          .publish(event)
          .catch((error) => void expect(error.message).toMatch(/connection closed/));
        if (!answer) return;
        if (!answer.ok) return void expect(answer).toEqual(refused('error'));
        if (acknowledged.push(event) === 50) crashing = crash();
      }
    }),
  );
  await crashing;
  expect(acknowledged.length).toBeGreaterThanOrEqual(50);
  expect(acknowledged.length).toBeLessThan(notes.length);
  return acknowledged;
}

describe('on a Postgres of its own, with fsync on', () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres({ fsync: 'on' });
  });
  afterAll(() => server.destroy());

  async function deployOn(transport) {
    const deployment = await deploy({ MERIDIAN_TRANSPORT: transport, ...QUIET }, await server.createDatabase());
    onTestFinished(deployment.stop);
    return deployment;
  }

  /** A new process has no cache that could hide a loss. */
  async function expectKept(deployment, community, events) {
    const relay = await startRelay(deployment.env);
    onTestFinished(async () => void (await relay.stop()));
    const client = await community.connect([], { port: relay.port });
    expect(await client.query({ ids: idsOf(events) })).toEqual(newestFirst(events));
  }

  test.each(TRANSPORTS)('Postgres away: explicit refusals, then recovery with no restart, on %s', async (transport) => {
    const deployment = await deployOn(transport);
    const { community, client, key } = await openCommunity(deployment);
    const unvisited = await deployment.community();
    const status = async (path, body?: unknown) => (await community.call(path, { body })).status;
    const [before, during] = [key.sign(), key.sign()];
    await publishAll(client, before);
    await client.subscribe('live', {});

    await server.stop();
    try {
      expect(await client.publish(during)).toEqual(refused('error'));
      expect((await client.subscribe('s', {})).closed).toEqual(reason('error'));
      await expect(client.count({})).rejects.toThrow(/^error: /);
      const statuses = [
        status('/livez'),
        status('/readyz'),
        status('/events', during),
        status('/query', [{}]),
        status('/count', [{}]),
      ];
      expect(await Promise.all(statuses)).toEqual([200, 503, 503, 503, 503]);
      await expect(unvisited.connect()).rejects.toThrow('503');
      expect((await deployment.meridian(['community', 'list'])).status).toBe(75);
    } finally {
      await server.start();
    }

    await expect.poll(() => status('/readyz'), EVENTUALLY).toBe(200);
    await publishAll(client, during);
    expect(await client.next('live')).toEqual(during);
    await expectStored(community, [{}], [before, during]);
    await expectStored(unvisited, [{}], []);
  });

  test('kill -9 of the relay under load: every acknowledged event is there', async () => {
    const deployment = await deployOn(TRANSPORTS[0]);
    const community = await deployment.community();
    await expectKept(deployment, community, await writeUntilCrash(community, deployment.relay.kill));
  });

  test('kill -9 of Postgres under load: every acknowledged event is there, and the relay goes on', async () => {
    const deployment = await deployOn(TRANSPORTS[0]);
    const { community, client, key } = await openCommunity(deployment);
    await client.subscribe('live', {});
    const acknowledged = await writeUntilCrash(community, server.kill).finally(server.start);
    await expect.poll(async () => (await community.call('/readyz')).status, EVENTUALLY).toBe(200);
    const after = key.sign();
    await publishAll(client, after);

    // A commit whose answer was lost in the crash still reaches the subscriber.
    const stored = idsOf(await client.query({})).sort();
    const heard: NostrEvent[] = [];
    while (heard.length < stored.length) heard.push(await client.next('live'));
    expect(idsOf(heard).sort()).toEqual(stored);
    await deployment.relay.stop();
    await expectKept(deployment, community, [...acknowledged, after]);
  });
});

describe('a refusing database', () => {
  const deployment = useDeployment('auto', QUIET);

  test.each(['check_violation', 'unique_violation', 'program_limit_exceeded', 'raise_exception'])(
    'the database refuses a write (%s): OK false error:, never duplicate:, and its batch goes in',
    async (code) => {
      const { community, client, key } = await openCommunity(deployment);
      const { admin } = deployment.database;
      const [bad, good] = [key.sign(), notes.slice(0, 10)];
      await admin.unsafe(`
        create function refuse() returns trigger language plpgsql as $$ begin raise ${code}; end $$;
        create trigger refuse before insert on events for each row
        when (strpos(new.body, '${bad.id}') > 0) execute function refuse()`);
      const answers = await Promise.all(good.toSpliced(5, 0, bad).map((event) => client.publish(event)));
      await admin`drop function refuse cascade`;
      expect(answers).toEqual(good.map(() => ACCEPTED).toSpliced(5, 0, refused('error')));
      await expectStored(community, [{}], good);
      await publishAll(client, bad);
    },
  );
});
