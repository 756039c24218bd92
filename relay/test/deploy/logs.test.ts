import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { logError } from '../../runtime/log.ts';
import { blossom, token } from '../media/blossom.ts';
import { eventually } from '../support/consumers.ts';
import { deploy } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { copyDatabase, freePort } from '../support/postgres.ts';

const PRIVATE = 'for-nobody-else';

test('every line is JSON, and none holds content or a credential, while each server fails', async () => {
  const d = await deploy({
    MERIDIAN_LOG_LEVEL: 'trace',
    MERIDIAN_METRICS_PORT: '0',
    REDIS_URL: `redis://:${PRIVATE}@127.0.0.1:${await freePort()}`,
    MERIDIAN_S3_BUCKET: 'bucket',
    MERIDIAN_S3_ENDPOINT: `http://127.0.0.1:${await freePort()}`,
    AWS_ACCESS_KEY_ID: `id-${PRIVATE}`,
    AWS_SECRET_ACCESS_KEY: `key-${PRIVATE}`,
  });
  onTestFinished(d.stop);
  const community = await d.community('members');
  const { owner, host } = community;
  const client = await community.connect(owner);
  const stranger = newKey();
  const note = (key = owner) => key.sign({ content: PRIVATE, tags: [['t', PRIVATE]] });

  const stored = note();
  expect(await client.publish(stored)).toMatchObject({ ok: true });
  expect(await client.publish(note(stranger))).toMatchObject({ ok: false });
  expect(await client.publish({ ...owner.sign(), content: PRIVATE })).toMatchObject({ ok: false });
  client.socket.send(`["EVENT",{"content":"${PRIVATE}`);
  expect(await client.query({ '#t': [PRIVATE] })).toEqual([stored]);
  await client.query({ search: PRIVATE });
  const invite = (await community.call('/api/invites', { body: {}, as: owner })).json.code;
  expect((await community.call('/api/invites/claim', { body: { code: invite }, as: stranger })).status).toBe(200);
  const authorization = nip98(owner, `http://${host}/elsewhere`, 'POST');
  expect((await community.call('/query', { body: PRIVATE, headers: { authorization } })).status).toBe(401);
  await community.call(`/hooks/none?secret=${PRIVATE}`, { body: PRIVATE, headers: { cookie: PRIVATE } });
  await community.call(`/${PRIVATE}`, { host: 'unknown.test' });

  expect((await blossom(d.relay.port, community).put(owner, Buffer.from(PRIVATE))).status).toBe(503);
  // Postgres answers this with the whole row.
  await d.database.admin`alter table events add constraint refuses check (false) not valid`;
  expect(await client.publish(owner.sign({ content: `again ${PRIVATE}` }))).toMatchObject({ ok: false });

  for (const cause of ['The bus is down', 'The object store failed', 'unknown.test', '23514'])
    await eventually(() => expect(d.relay.output()).toContain(cause));
  await d.relay.stop();
  const output = d.relay.output();
  for (const line of output.trimEnd().split('\n')) {
    expect(JSON.parse(line)).toMatchObject({
      level: expect.stringMatching(/^(info|warn|error)$/),
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      msg: expect.any(String),
    });
  }
  // Tokens of one kind begin alike.
  const tokens = [authorization, token(owner, 'upload')].map((each) => each.slice(6, 20));
  const secrets = [d.env.MERIDIAN_SECRET, new URL(d.env.DATABASE_URL).password, invite, ...tokens];
  for (const text of [PRIVATE, owner.pubkey, stranger.pubkey, stored.id, ...secrets])
    expect(output).not.toContain(text);
});

test('what a parser quotes is left out', async () => {
  const { admin } = await copyDatabase();
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  const unparsed = [admin`select ${PRIVATE}::text::int`, Promise.resolve(PRIVATE).then(JSON.parse)];
  for (const { reason } of await Promise.allSettled(unparsed)) {
    expect(reason.message).toContain(PRIVATE);
    logError(log, reason);
  }
  expect(lines).toEqual([expect.stringContaining('22P02'), expect.stringContaining('SyntaxError')]);
  expect(lines.join()).not.toContain(PRIVATE);
});
