import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { npubEncode } from 'nostr-tools/nip19';
import { verifyEvent } from 'nostr-tools/pure';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nowSeconds, tagValue } from '../../schema/event.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { startEndpoint } from './support/endpoint.ts';
import { eventually, LOOPBACK, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ ...LOOPBACK, MERIDIAN_CONSUMERS: 'workflows' });
});
afterAll(() => d.stop());

const HISTORY = [46001, 46002, 46003, 46004, 46005, 46006, 46007, 46010, 46011, 46012];
const ask = (more = {}) => ({ action: 'request_approval', from: 'any', message: 'ok?', ...more });

describe.concurrent('triggers', () => {
  test('a message gets one threaded reply, signed by the relay, which sets nothing off', async () => {
    const r = await room(d);
    const root = await r.post('before');
    const { id, response } = await r.define(
      yamlOf(ON_MESSAGE, [say('got {{trigger.text}}', { reply_in_thread: true })]),
    );
    expect(response).toEqual({ workflow_id: id, version: 1 });
    await r.define(yamlOf({ on: 'reaction_added' }, [say('loop')]));
    await r.define(yamlOf(ON_MESSAGE, [{ action: 'add_reaction', emoji: '👀' }]));
    const message = await r.post('a\0\ud800 {{trigger.author}}', [['e', root.id, '', 'reply']]);
    expect(await r.said()).toEqual(['got a\0\ud800 {{trigger.author}}']);
    const [reply] = await r.events(9);
    expect([verifyEvent(reply), tagValue(reply, 'p'), tagValue(reply, 'buzz:workflow')]).toEqual([
      true,
      r.admin.pubkey,
      'true',
    ]);
    expect(reply.tags.slice(-2)).toEqual([
      ['e', root.id, '', 'root'],
      ['e', message.id, '', 'reply'],
    ]);
    expect((await r.events(7)).map((event) => tagValue(event, 'e'))).toEqual([message.id]);
  });

  test('filters, emoji, diffs and channels pick their own events, and imports set nothing off', async () => {
    const r = await room(d);
    await r.define(
      yamlOf({ ...ON_MESSAGE, filter: "str_contains(trigger_text, 'P1') && !trigger_is_reply" }, [
        say('{{trigger.text}}'),
      ]),
    );
    await r.define(yamlOf({ on: 'reaction_added', emoji: '❤' }, [say('{{trigger.message_id}}')]));
    await r.define(yamlOf({ on: 'diff_posted' }, [say('diff')]));
    await r.define(yamlOf(ON_MESSAGE, [say('off')], { enabled: false }));
    await r.client.publish(r.admin.sign({ kind: 9007, tags: [['h', 'other']] }));
    await r.client.publish(r.admin.sign({ kind: 9, content: 'P1 elsewhere', tags: [['h', 'other']] }));
    const old = r.member.sign({ kind: 9, content: 'P1 imported', tags: [['h', 'ops']] });
    expect((await d.meridian(['import', '--host', r.host], JSON.stringify(old))).status).toBe(0);
    const { id } = await r.post('P1 live');
    await r.post('P2');
    await r.post('P1 reply', [['e', id, '', 'reply']]);
    for (const content of ['❤️', '+']) await r.client.publish(r.member.sign({ kind: 7, content, tags: [['e', id]] }));
    await r.send(r.member, 40008, 'P1 --- a');
    expect(await r.said()).toEqual(['P1 live', 'diff', id].sort());
  });

  test('a hook needs its secret, turns a body into text fields, and takes a repeat once', async () => {
    const r = await room(d);
    const source = yamlOf({ on: 'webhook' }, [
      say('{{trigger.n}} {{trigger.channel_id}} {{trigger.x}}', { if: "trigger_gone == ''" }),
    ]);
    const { id, response } = await r.define(source);
    expect((await r.define(source, r.admin, id)).response).toEqual({ workflow_id: id, version: 2 });
    const hook = (secret: string, body: unknown = { n: { a: 1 }, channel_id: 'forged' }) =>
      r.call(`/hooks/${id}`, { body, headers: { 'x-webhook-secret': secret, 'idempotency-key': 'k' } });
    const secret = response.webhook_secret;
    const other = await d.community();
    const refused = [
      hook('wrong'),
      hook(secret, [1]),
      hook(secret, 'x'.repeat(300_000)),
      other.call(`/hooks/${id}?secret=${secret}`, { body: {} }),
    ];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([403, 400, 413, 403]);
    const first = await hook(secret);
    await r.settled();
    expect([first.status, (await hook(secret)).json]).toEqual([202, first.json]);
    expect(await r.said()).toEqual(['{"a":1} ops {{trigger.x}}']);
    const { result } = await r.rpc(r.admin, 'rotateworkflowhook', id);
    expect([(await hook(secret)).status, (await hook(result.webhook_secret)).status]).toEqual([403, 202]);
  });

  test('kind 46020 starts a run by hand, for the owner or an admin', async () => {
    const r = await room(d);
    const { id } = await r.define(yamlOf({ on: 'webhook' }, [say('{{trigger.who}}')]));
    expect((await r.send(r.member, 46020, '', [['d', id]])).ok).toBe(false);
    const { response, event } = await r.send(r.admin, 46020, '{"who":"me"}', [['d', id]]);
    expect((await r.client.publish(event)).message).toBe('duplicate: already processed');
    expect(await r.history(46005)).toMatchObject([{ run_id: response.run_id }]);
    expect(await r.said()).toEqual(['me']);
  });

  test('ticks that were missed fire as one', async () => {
    const r = await room(d);
    await r.define(yamlOf({ on: 'schedule', interval: '1h' }, [say('tick')]));
    await eventually(async () =>
      expect(
        await d.database.admin`select from jobs where community = ${r.id} and due > now() + '50 min'`,
      ).toHaveLength(1),
    );
    await r.pass(5.5);
    await eventually(async () => expect(await r.said()).toEqual(['tick']));
    const [{ next_tick }] = (await r.rpc(r.member, 'listworkflows')).result;
    expect((Date.parse(next_tick) - Date.now()) / 3_600_000).toBeCloseTo(0.5, 1);
  });

  test('a tick that an edit puts back fires once', async () => {
    const r = await room(d);
    const { admin: sql } = d.database;
    await r.define(yamlOf({ on: 'schedule', interval: '1h' }, [say('tick')]));
    const asleep = () =>
      eventually(async () =>
        expect(await sql`select from jobs where community = ${r.id} and due > now() + '50 min'`).toHaveLength(1),
      );
    const due = Date.now() - 60_000;
    for (let times = 0; times < 2; times++) {
      await asleep();
      await sql`update workflows set tick = ${due} where community = ${r.id}`;
      await sql`update jobs set due = now() where community = ${r.id} and type = 'schedule'`;
    }
    await asleep();
    expect(await r.said()).toEqual(['tick']);
  });

  test.for(['a', 'e', 'method', 'address of an applied one', 'channel'])(
    'deleted by %s, it stops and cancels its runs',
    async (how) => {
      const r = await room(d);
      const source = yamlOf(ON_MESSAGE, [{ action: 'delay', duration: '3d' }, say('late')]);
      const { id, event } = await r.define(source);
      if (how.startsWith('address')) await r.rpc(r.admin, 'applyworkflow', source, { id });
      await r.post('one');
      await r.settled();
      if (how === 'method') await r.rpc(r.admin, 'deleteworkflow', id);
      else if (how === 'channel') await r.send(r.admin, 9008, '');
      else await r.send(r.admin, 5, '', [how === 'e' ? ['e', event.id] : ['a', `30620:${r.admin.pubkey}:${id}`]]);
      await r.post('two');
      await r.settled();
      expect(await d.database.admin`select status from workflow_runs where community = ${r.id}`).toEqual([
        { status: 'cancelled' },
      ]);
      if (how !== 'channel')
        expect(await r.history(...HISTORY)).toMatchObject([{ kind: 46007, error: 'the workflow was deleted' }]);
      expect([(await r.rpc(r.admin, 'listworkflows')).result, await r.client.query({ kinds: [30620] })]).toEqual([
        [],
        [],
      ]);
    },
  );
});

describe.concurrent('runs', () => {
  test('a faulty, older or deleted definition is refused, and changes nothing', async () => {
    const r = await room(d);
    const { id } = await r.define(yamlOf(ON_MESSAGE, [say('kept')]));
    const next = yamlOf(ON_MESSAGE, [say('no')]);
    expect((await r.define(`${next}oops: 1\n`, r.admin, id)).message).toBe(
      'invalid: line 8: oops: there is no such key',
    );
    expect((await r.send(r.admin, 30620, next, [['d', id]], nowSeconds() - 100)).message).toMatch(
      /^duplicate: a newer/,
    );
    await r.send(r.admin, 5, '', [['a', `30620:${r.admin.pubkey}:gone`]], nowSeconds() + 100);
    expect((await r.define(next, r.admin, 'gone')).message).toMatch(/^blocked: this event was deleted/);
    await r.post('x');
    expect(await r.said()).toEqual(['kept']);
  });

  test('a delay of days ends on the version that it began with, unless its message is deleted', async () => {
    const r = await room(d);
    const { id } = await r.define(
      yamlOf(ON_MESSAGE, [{ action: 'delay', duration: '40d' }, say('v1 {{trigger.text}}')]),
    );
    await r.post('a');
    const regretted = await r.post('b');
    await r.settled();
    await r.define(yamlOf(ON_MESSAGE, [say('v2 {{trigger.text}}')]), r.admin, id);
    await r.send(r.member, 5, '', [['e', regretted.id]]);
    await r.post('c');
    await d.database.admin`update workflow_versions set replaced = 0 where replaced > 0 and source like '%40d%'`;
    await d.database.admin`select forget_workflow_past(100)`;
    await r.pass(39 * 24);
    expect(await r.said()).toEqual(['v2 c']);
    await r.pass(24);
    expect(await r.said()).toEqual(['v1 a', 'v2 c']);
    expect(await r.history(46007)).toMatchObject([{ error: 'the event that set it off was deleted' }]);
  });

  test('an approval is granted, denied or timed out, once, and only by its approver', async () => {
    const r = await room(d);
    const steps = [
      ask({ from: r.member.pubkey, message: '{{trigger.text}}', timeout: '2d' }),
      say('{{steps.s0.output.note}}'),
    ];
    const { id } = await r.define(yamlOf(ON_MESSAGE, steps));
    for (const text of ['grant', 'deny', 'ignore']) await r.post(text);
    const asked = await r.history(46010);
    const tag = (text: string) => [['d', hash('sha256', asked.find(({ message }) => message === text).token)]];
    for (const key of [r.admin, r.outsider])
      expect((await r.send(key, 46030, '', tag('grant'))).message).toMatch(/^restricted/);
    expect((await r.send(r.member, 46030, 'fine', tag('grant'))).ok).toBe(true);
    expect((await r.send(r.member, 46031, '', tag('grant'))).ok).toBe(false);
    await r.send(r.member, 46031, '', tag('deny'));
    await r.settled();
    await r.pass(48);
    expect((await r.send(r.member, 46030, '', tag('ignore'))).ok).toBe(false);
    expect(await r.said()).toEqual(['fine']);
    expect((await r.history(...HISTORY)).map(({ kind }) => kind).sort()).toEqual([
      46005, 46006, 46007, 46010, 46010, 46010, 46011, 46012,
    ]);
    expect((await r.runs(id)).map(({ error }: { error: string }) => error)).toContain(
      'step s0: nobody decided the approval in time',
    );
  });

  test('an approval that is too long to announce fails, and does not wait unseen', async () => {
    const r = await room(d);
    await r.define(yamlOf(ON_MESSAGE, [{ action: 'request_approval', from: 'any', message: '{{trigger.text}}' }]));
    await r.post('"'.repeat(200_000));
    expect(await r.history(46006, 46010)).toMatchObject([{ error: 'step s0: its message is over 32768 characters' }]);
  });

  test('waiting runs are bounded', async () => {
    const r = await room(d);
    const { id } = await r.define(yamlOf(ON_MESSAGE, [ask()]));
    await d.database.admin`
      insert into workflow_runs (community, id, workflow, version, status, state, until)
      select community, gen_random_uuid(), number, 1, 'waiting', '{}', 1 from workflows, generate_series(1, 998) where id = ${id}`;
    await Promise.all(['a', 'b', 'c', 'd'].map((text) => r.post(text)));
    expect(await r.history(46010)).toHaveLength(2);
    expect(await r.history(46006)).toMatchObject(
      Array(2).fill({ error: 'step s0: 1000 runs of this workflow are waiting already' }),
    );
  });

  test('with too many runs under way, hooks are refused and events wait', async () => {
    const r = await room(d);
    const sql = d.database.admin;
    await r.define(yamlOf(ON_MESSAGE, [say('late')]));
    const { id, response } = await r.define(yamlOf({ on: 'webhook' }, [say('hook')]));
    await sql`
      insert into workflow_runs (community, id, workflow, version, state)
      select community, gen_random_uuid(), number, 1, '' from workflows, generate_series(1, 10000) where id = ${id}`;
    expect((await r.call(`/hooks/${id}?secret=${response.webhook_secret}`, { body: {} })).status).toBe(429);
    await r.post('x');
    await eventually(async () =>
      expect((await d.store.cursors.progress(['workflows'], r.id))[0].error).toMatch(/^Too many/),
    );
    await sql`delete from workflow_runs where community = ${r.id}`;
    expect(await r.said()).toEqual(['late']);
  });

  test('full history shows each step and the cause of a failure', async () => {
    const r = await room(d);
    const steps = [say('a'), say('b', { if: '!steps_s0_output_sent' }), say('c', { if: 'int(trigger_text) > 1' })];
    await r.define(yamlOf(ON_MESSAGE, steps, { history: 'full' }));
    const { id } = await r.post('x');
    expect(await r.history(...HISTORY)).toMatchObject([
      { kind: 46001, trigger_event: id },
      { kind: 46002, step: 's0' },
      { kind: 46003, step: 's0', status: 'completed' },
      { kind: 46003, step: 's1', status: 'skipped' },
      { kind: 46004, step: 's2', error: expect.stringMatching(/^its condition failed/) },
      { kind: 46006, steps: [{ status: 'completed' }, { status: 'skipped' }, { status: 'failed' }] },
    ]);
  });

  test('a filter that would not end fails its own run, and no other', async () => {
    const r = await room(d);
    const loops = [...'abcdefghij'].reduce((inner, name) => `[0,1,2,3,4,5,6,7,8,9].all(${name}, ${inner})`, 'true');
    await r.define(yamlOf({ ...ON_MESSAGE, filter: `trigger_text != '' && ${loops}` }, [say('never')]));
    await r.define(yamlOf({ ...ON_MESSAGE, filter: "trigger_text == 'x'" }, [say('fine')]));
    await r.post('x');
    expect(await r.said()).toEqual(['fine']);
    expect(await r.history(46006)).toMatchObject([{ error: 'the filter failed: it took over 100 ms' }]);
  });

  test('a filter that runs out of time for ten events in a row is paused, and one that passes between is not', async () => {
    const r = await room(d);
    const loops = [...'abcdefghij'].reduce((inner, name) => `[0,1,2,3,4,5,6,7,8,9].all(${name}, ${inner})`, 'true');
    const { id } = await r.define(yamlOf({ ...ON_MESSAGE, filter: `trigger_text != '' && ${loops}` }, [say('never')]));
    const enabledAfter = async (...texts: string[]) => {
      for (const text of texts) await r.post(text);
      await r.settled();
      return (await r.rpc(r.admin, 'getworkflow', id)).result.enabled;
    };
    expect(await enabledAfter('x', '', ...'123456789')).toBe(true);
    expect(await enabledAfter('x', 'x')).toBe(false);
    const errors = (await r.history(46006)).map(({ error }) => error).sort();
    expect(errors).toHaveLength(11);
    expect(errors[10]).toContain('the workflow is paused');
  });

  test("a suspended community's runs wait, and a purge takes everything", async () => {
    const [r, other] = await Promise.all([room(d), room(d)]);
    const sql = d.database.admin;
    for (const each of [r, other]) {
      await each.define(yamlOf(ON_MESSAGE, [{ action: 'delay', duration: '1h' }, say('x')]));
      await each.post('x');
      await each.settled();
    }
    await d.meridian(['community', 'suspend', r.host]);
    for (const each of [r, other]) await each.pass(1);
    expect(await other.said()).toEqual(['x']);
    const statuses = async () =>
      (await sql`select status from workflow_runs where community = ${r.id}`).map((row) => row.status);
    expect(await statuses()).toEqual(['waiting']);
    await d.meridian(['community', 'resume', r.host]);
    await r.settled();
    expect(await statuses()).toEqual(['completed']);
    await sql`update communities set state = 'deleted', erase_at = now() where id = ${r.id}`;
    await d.store.directory.purge(r.id);
    expect([await statuses(), await sql`select from workflows where community = ${r.id}`]).toEqual([[], []]);
  });
});

describe('webhooks', () => {
  test('a passing failure is tried again with the same key, up to a bound, and a lasting one is not', async () => {
    const r = await room(d);
    const server = await startEndpoint((response, { url }) =>
      response.writeHead(+url.slice(1), { location: '/200' }).end(),
    );
    const call = { action: 'call_webhook', url: `${server.url}/{{trigger.text}}`, accept: [404] };
    await r.define(yamlOf(ON_MESSAGE, [call, say('missing', { if: 'steps_s0_output_status == 404' })]));
    for (const status of ['503', '302', '404']) await r.post(status);
    await eventually(async () => {
      await r.pass(1);
      expect(await r.events(46006)).toHaveLength(2);
    });
    const errors = (await r.history(46006)).map(({ error }) => error).sort();
    expect(errors).toEqual(['step s0: gave up: the webhook answered 503', 'step s0: the webhook answered 302']);
    const keys = server.received.map(({ headers }) => headers['idempotency-key']);
    expect([keys.length, new Set(keys).size, await r.said()]).toEqual([10, 3, ['missing']]);
  });

  test('Retry-After is heeded, in seconds or as a date', async () => {
    const r = await room(d);
    const asks = { '/seconds': '600', '/date': new Date(Date.now() + 600_000).toUTCString() };
    const server = await startEndpoint((response, { url }) =>
      response.writeHead(429, { 'retry-after': asks[url] }).end(),
    );
    await r.define(yamlOf(ON_MESSAGE, [{ action: 'call_webhook', url: `${server.url}/{{trigger.text}}` }]));
    for (const text of ['seconds', 'date']) await r.post(text);
    await eventually(async () =>
      expect(await d.database.admin`select from jobs where community = ${r.id} and due > now() + '8 min'`).toHaveLength(
        2,
      ),
    );
  });

  test('a workflow cannot call its own hook', async () => {
    const r = await room(d);
    await d.meridian(['community', 'alias', r.host, '127.0.0.1']);
    const url = `http://127.0.0.1:${d.relay.port}/hooks/self?secret={{secrets.HOOK}}`;
    const { response } = await r.define(yamlOf({ on: 'webhook' }, [{ action: 'call_webhook', url }]), r.admin, 'self');
    await r.rpc(r.admin, 'setworkflowsecret', 'self', 'HOOK', response.webhook_secret);
    expect(
      (await r.call(`/hooks/self?secret=${response.webhook_secret}`, { host: '127.0.0.1', body: {} })).status,
    ).toBe(202);
    expect(await r.history(46005, 46006)).toMatchObject([{ error: 'step s0: the webhook answered 403' }]);
  });
});

describe('the workflows in the manual', () => {
  const manual = readFileSync(new URL('../../docs/workflows.md', import.meta.url), 'utf8');
  const [page, release, standUp] = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map((match) => match[1]);
  const calling = (source: string, url: string) => source.replace(/https:\/\/\w+\.example\.com/, url);

  test('page on call', async () => {
    const [r, pager] = await Promise.all([room(d), startEndpoint((response) => response.end('incident 7'))]);
    const { id } = await r.define(calling(page, pager.url));
    await r.rpc(r.admin, 'setworkflowsecret', id, 'PAGER_TOKEN', 'token');
    await r.post('!page "db" is down');
    expect(await r.said()).toEqual(['Paged: incident 7']);
    const [{ headers, body }] = pager.received;
    expect(headers).toMatchObject({ authorization: 'Bearer token', 'content-type': 'application/json' });
    expect(JSON.parse(String(body))).toEqual({ summary: '!page "db" is down', reporter: npubEncode(r.member.pubkey) });
  });

  test('release', async () => {
    const [r, deployer] = await Promise.all([room(d), startEndpoint()]);
    const { id, response } = await r.define(calling(release, deployer.url));
    const headers = { authorization: `Bearer ${response.webhook_secret}` };
    await r.call(`/hooks/${id}`, { headers, body: { version: '1.4.0', target: 'production' } });
    const [asked] = await r.history(46010);
    expect([asked.message, deployer.received]).toEqual(['Release 1.4.0 to production?', []]);
    await r.send(r.member, 46030, '', [['d', tagValue(asked, 'd') as string]]);
    await r.settled();
    expect(deployer.received).toMatchObject([{ url: '/releases/1.4.0?target=production' }]);
    await eventually(async () => expect(tagValue((await r.events(39000))[0], 'topic')).toBe('production runs 1.4.0'));
  });

  test('stand-up', async () => {
    const r = await room(d);
    await r.define(standUp);
    const [{ next_tick }] = (await r.rpc(r.member, 'listworkflows')).result;
    const local = new Date(next_tick).toLocaleString('en-GB', {
      timeZone: 'Europe/Berlin',
      weekday: 'short',
      hour: '2-digit',
      minute: '2-digit',
    });
    expect(local).toMatch(/^(Mon|Tue|Wed|Thu|Fri),? 09:30$/);
    await d.database.admin`update workflows set tick = 1 where community = ${r.id}`;
    await eventually(async () => {
      await d.database.admin`update jobs set due = now() where community = ${r.id} and not held`;
      expect(await r.said()).toEqual([expect.stringMatching(/^Stand-up/)]);
    });
    await r.settled();
    await d.database.admin`update workflows set tick = null where community = ${r.id}`;
    await r.pass(2);
    expect(await r.said()).toContain("Last call for today's stand-up.");
  });
});
