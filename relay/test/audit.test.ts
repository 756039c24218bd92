import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { verifyEvent } from 'nostr-tools/pure';
import postgres from 'postgres';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { serializeEvent } from '../../schema/event.ts';
import { Chain } from '../../subsystems/audit/chain.ts';
import { EVERYTHING, extend, linkOf, origin } from '../../subsystems/audit/format.ts';
import { caughtUp, eventually, manage, startOnly } from './support/consumers.ts';
import { type Deployment, deploy, type TestCommunity } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';
import { meridian } from './support/relay-process.ts';

const HEAD = 48_002;
const folder = mkdtempSync(join(tmpdir(), 'meridian-audit-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, value: unknown) {
  writeFileSync(join(folder, name), JSON.stringify(value));
  return join(folder, name);
}

const verify = async (c: TestCommunity, options = {}) => (await manage(c, 'verifyaudit', [options])).result;

/** Resolves to the newest head, once everything but that head's own event is under it. */
function signed(d: Deployment, c: TestCommunity) {
  return eventually(async () => {
    await caughtUp(d, 'audit', c.id);
    expect(await d.database.admin`select from audit_unsigned where community = ${c.id}`).toHaveLength(0);
    await caughtUp(d, 'audit', c.id);
    return (await manage(c, 'listaudit')).result.head;
  });
}

describe('a running chain', () => {
  let d: Deployment;
  beforeAll(async () => {
    d = await deploy({ MERIDIAN_AUDIT_SECONDS: '0', MERIDIAN_CONSUMERS: 'audit' });
    return () => d.stop();
  });

  test('covers events and the acts of every interface, without content, and outlives erasure', async () => {
    const c = await d.community();
    const [client, key, banned, member] = [await c.connect(c.owner), newKey(), newKey(), newKey()];
    const notes = [key.sign({ content: 'a secret' }), key.sign(), key.sign({ kind: 0 })];
    for (const note of notes) await client.publish(note);
    await client.publish(c.owner.sign({ kind: 9007, tags: [['h', 'garden']] }));
    await manage(c, 'banpubkey', [banned.pubkey]);
    await d.meridian(['grant', 'add', '--host', c.host, member.pubkey, '--role', 'member']);
    await signed(d, c);
    await client.publish(key.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] }));
    expect(await client.query({ ids: idsOf(notes) })).toEqual([]);

    const verified = await d.meridian(['audit', 'verify', '--host', c.host]);
    expect(verified).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Valid\./) });
    const { stdout } = await d.meridian(['audit', 'log', '--host', c.host, '--acts']);
    for (const part of ['created the community', 'created #garden', banned.pubkey, member.pubkey])
      expect(stdout).toContain(part);
    const { result: proof } = await manage(c, 'proveaudit', [notes[0].id]);
    expect(proof.leaf).toContain(notes[0].id);
    expect(JSON.stringify(proof) + stdout).not.toContain('a secret');
    for (const method of ['listaudit', 'verifyaudit', 'proveaudit']) {
      const params = method === 'proveaudit' ? [1] : [];
      expect((await manage(c, method, params, member)).error).toMatch(/^restricted:/);
    }
  });

  test('stores no head for an entry that was lost while it was being signed', async () => {
    const c = await d.community();
    const head = await signed(d, c);
    await d.database.admin.begin(async (sql) => {
      await sql`select from heads where community = ${c.id} for no key update`;
      await d.database.admin`insert into audit_unsigned values (${c.id}, 1, 1)`;
      await eventually(async () => expect(await sql`select from pg_locks where not granted`).toHaveLength(1));
      await sql`update audit_entries set hash = sha256(hash) where community = ${c.id}`;
      await sql`delete from audit_unsigned where community = ${c.id}`;
    });
    await eventually(() => expect(d.relay.output()).toContain('no longer in the chain'));
    expect(await (await c.connect()).query({ kinds: [HEAD] })).toEqual([head]);
  });

  test('publishes its head only to filters that name it, and a head calls for no other', async () => {
    const c = await d.community();
    const client = await c.connect(c.owner);
    await signed(d, c);
    await client.subscribe('all', {}, { authors: [c.self] });
    await client.subscribe('heads', { kinds: [HEAD], limit: 0 });
    const note = c.owner.sign();
    await client.publish(note);
    const head = await client.next('heads');
    expect(verifyEvent({ ...head }) && head.pubkey).toBe(c.self);
    expect(await signed(d, c)).toEqual(head);
    expect(await d.database.admin`select from audit_unsigned where community = ${c.id}`).toHaveLength(0);

    expect(client.events('all')).toEqual([note]);
    expect(await client.query({})).toEqual([note]);
    expect(await client.count({})).toBe(1);
    expect(await client.query({ ids: [head.id] })).toEqual([head]);
    expect((await d.meridian(['export', '--host', c.host])).stdout).toBe(`${serializeEvent(note)}\n`);
    expect((await client.publish(c.owner.sign({ kind: HEAD }))).message).toBe('restricted: relay-only kind');
  });

  test('gives a proof that checks offline under the right key, and not once any part is changed', async () => {
    const c = await d.community();
    const client = await c.connect();
    const notes = Array.from({ length: 5 }, () => c.owner.sign());
    await Promise.all(notes.map((note) => client.publish(note)));
    await signed(d, c);
    const proof = JSON.parse((await d.meridian(['audit', 'prove', '--host', c.host, notes[3].id])).stdout);
    const check = (name: string, value: unknown, key = c.self) =>
      meridian(['audit', 'check', file(name, value), '--key', key], {});
    const forged = { ...proof.head, sig: notes[0].sig };
    const [good, ...bad] = await Promise.all([
      check('good', proof),
      check('key', proof, c.owner.pubkey),
      check('leaf', { ...proof, leaf: proof.leaf.replace(notes[3].id, newKey().sign().id) }),
      check('forged', { ...proof, head: forged }),
    ]);
    expect(good).toMatchObject({ status: 0, stdout: expect.stringContaining(notes[3].id) });
    expect(bad.map(({ status }) => status)).toEqual([1, 1, 1]);
    expect((await manage(c, 'proveaudit', ['0'.repeat(64)])).error).toMatch(/^invalid: the log has no such/);
    expect((await manage(c, 'verifyaudit', [{ heads: [forged] }])).error).toMatch(/^invalid: a head must/);
  });

  test('cannot be changed, removed or rebuilt by the runtime role, and goes with its community', async () => {
    const c = await d.community();
    await signed(d, c);
    const sql = postgres(d.env.DATABASE_URL, { max: 1 });
    for (const table of ['audit_entries', 'audit_heads', 'acts']) {
      for (const statement of [`update ${table} set community = 0`, `delete from ${table}`, `truncate ${table}`]) {
        await expect(sql.unsafe(statement), statement).rejects.toMatchObject({ code: '42501' });
      }
    }
    await expect(sql`select clear_piece('audit', ${c.id}, 10)`).rejects.toMatchObject({ code: '42501' });
    expect([...(await sql`select purge_community(${c.id}, 10) as more`)]).toEqual([{ more: false }]);
    await sql.end();
    expect(await d.meridian(['consumer', 'rebuild', 'audit'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('never rebuilt'),
    });
    expect((await verify(c)).status).toBe('valid');

    await d.store.directory.change(c.id, () => ({ state: 'deleted', eraseAt: new Date(0) }));
    await d.store.directory.purge(c.id);
    const left = await d.database
      .admin`select from audit_entries where community = ${c.id} union all select from audit_heads where community = ${c.id}`;
    expect(left).toHaveLength(0);
  });
});

describe('tampering', () => {
  /** Each is given entries 1 to 3 with four events each, and a head for the third. `$c` is the community. */
  const inSecond =
    '(select max(seq) from events where community = $c and seq <= (select through from audit_entries where community = $c and entry = 2))';
  const second = `community = $c and seq = ${inSecond}`;
  const ofEntry = (condition: string) => `community = $c and entry ${condition}`;
  const cut = `delete from audit_entries where ${ofEntry('>= 3')}`;
  const rewind = `update cursors set seq = (select max(through) from audit_entries where community = $c) where community = $c`;
  const unsign = 'delete from audit_heads where community = $c';
  const CASES: [name: string, statements: string, entry: number, cause: RegExp][] = [
    [
      "an event's content",
      `update events set body = replace(body, 'note', 'nope') where ${second}`,
      2,
      /event numbered \d+ was changed/,
    ],
    [
      "an event's signature",
      `update events set body = overlay(body placing 'abcdef' from 200) where ${second}`,
      2,
      /event numbered/,
    ],
    ['an event made unreadable', `update events set body = body || e'\\n' where ${second}`, 2, /event numbered/],
    [
      'an event swapped for another',
      `update events set body = '${serializeEvent(newKey().sign())}' where ${second}`,
      2,
      /changed or moved/,
    ],
    ['an event that vanished', `delete from events where ${second}`, 2, /no recorded deletion/],
    [
      'two events reordered',
      `with pair as (select seq, body from events where community = $c and seq <= ${inSecond} order by seq desc limit 2)
       update events e set body = (select body from pair where seq <> e.seq) where community = $c and seq in (select seq from pair)`,
      2,
      /changed or moved/,
    ],
    [
      'an inserted event',
      `insert into events select (jsonb_populate_record(e, jsonb_build_object('seq', seq - 1, 'id', gen_random_uuid()))).* from events e where ${second}`,
      2,
      /inserted/,
    ],
    [
      'an event inserted before the start of the log',
      `insert into events select (jsonb_populate_record(e, jsonb_build_object('seq', 0, 'id', gen_random_uuid()))).* from events e where ${second}`,
      5,
      /outside the log/,
    ],
    [
      'an event that vanished, with a deletion that the chain will never reach',
      `with gone as (delete from events where ${second} returning seq, body)
       insert into acts (community, seq, action, event_seq, event_id)
       select $c, 1e15, 'deleted', seq, decode(substr(body, 8, 64), 'hex') from gone`,
      5,
      /outside the log/,
    ],
    [
      'a changed act',
      `update acts set detail = detail || '{"mode":"members"}' where community = $c and action = 'community_created'`,
      1,
      /changed/,
    ],
    ['a removed act', `delete from acts where community = $c and action = 'community_created'`, 1, /gone/],
    ['a changed grant', `update grants set justification = 'other' where community = $c`, 1, /changed/],
    [
      'an inserted grant',
      `insert into grants select (jsonb_populate_record(g, jsonb_build_object('seq', ${inSecond} - 1))).* from grants g where community = $c`,
      2,
      /has no act/,
    ],
    [
      'a changed entry',
      `update audit_entries set root = hash where ${ofEntry('= 2')}`,
      2,
      /changed, moved or inserted/,
    ],
    ['the first entry removed', `delete from audit_entries where ${ofEntry('= 1')}`, 1, /missing/],
    ['a middle entry removed', `delete from audit_entries where ${ofEntry('= 2')}`, 2, /missing/],
    ['the last entries removed', cut, 3, /head was signed/],
    ['every entry removed', 'delete from audit_entries where community = $c', 1, /missing/],
    ['the unsigned last entry removed', `delete from audit_entries where ${ofEntry('= 4')}`, 4, /had reached/],
    ['the last entries removed with their stored head', `${cut}; ${rewind}; ${unsign}`, 3, /head was signed/],
    [
      'two entries reordered',
      `update audit_entries set entry = -entry where ${ofEntry('in (2, 3)')}; update audit_entries set entry = 5 + entry where ${ofEntry('< 0')}`,
      2,
      /moved/,
    ],
    [
      'an inserted entry',
      `insert into audit_entries select 5, through + 1, community, 0, 0, root, hash from audit_entries where ${ofEntry('= 4')}`,
      5,
      /inserted/,
    ],
    [
      'a changed head',
      `update audit_heads set event = replace(event, '"content":""', '"content":"x"') where community = $c`,
      1,
      /signed head/,
    ],
  ];

  let d: Deployment;
  const prepared: (TestCommunity & { head: unknown })[] = [];
  const tamper = (c: TestCommunity, statements: string) =>
    d.database.admin.unsafe(statements.replaceAll('$c', String(c.id)));

  /** Chains a community's log up to each of these numbers, as the consumer would. */
  async function chain(c: TestCommunity, ends: number[]) {
    const { records } = d.store.of((await d.store.directory.get(c.id)) as never);
    let before = origin(c.self);
    for (const end of ends) {
      const entry = extend(before, linkOf((await records.page(EVERYTHING, before.through, 100, end)).entries, end));
      await new Chain(d.store.reads, c.id).append(entry);
      before = entry;
    }
  }

  beforeAll(async () => {
    d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
    const communities = await Promise.all([...CASES, 1, 2, 3].map(() => d.community()));
    const clients = await Promise.all(communities.map((c) => c.connect()));
    const ends: number[][] = communities.map(() => []);
    for (let n = 1; n <= 12; n++) {
      // All take their turn before any has the next, which leaves gaps between one community's numbers.
      const note = newKey().sign({ content: `note ${n}` });
      await Promise.all(clients.map((client) => client.publish(note)));
      await d.database.admin`select nextval('ingest_seq')`;
      const heads = await d.store.directory.heads(communities.map(({ id }) => id));
      if (n % 4 === 0) for (const [i, c] of communities.entries()) ends[i].push(heads.get(c.id)?.seq as number);
    }
    for (const [i, c] of communities.entries()) {
      await chain(c, ends[i]);
      await tamper(
        c,
        `insert into cursors values ($c, 'audit', ${ends[i][2]}); insert into audit_unsigned values ($c, 1, 3)`,
      );
    }
    const runner = await startOnly('audit', { ...d.env, MERIDIAN_AUDIT_SECONDS: '0' });
    for (const c of communities) prepared.push({ ...c, head: await signed(d, c) });
    await runner.stop();
    return () => d.stop();
  }, 90_000);

  test.each(CASES)('%s', async (_name, statements, entry, cause) => {
    const c = prepared.pop() as TestCommunity;
    await tamper(c, statements);
    expect(await verify(c)).toMatchObject({ status: 'invalid', fault: { entry, cause: expect.stringMatching(cause) } });
  });

  test('a tail cut without a trace is found by a head that someone kept', async () => {
    const c = prepared.pop() as (typeof prepared)[0];
    expect(await verify(c, { heads: [c.head] })).toMatchObject({ status: 'valid', through: 4, signed: 3, leaves: 15 });
    // A pod that had seen the tail would record its loss.
    await d.restart();
    await tamper(
      c,
      `delete from events where community = $c and seq > ${inSecond}; ${cut}; ${rewind}; ${unsign};
       update heads set seq = ${inSecond} where community = $c`,
    );
    const args = ['audit', 'verify', '--host', c.host];
    expect((await d.meridian(args)).status).toBe(0);
    const { status, stdout } = await d.meridian([...args, '--head', file('head', c.head)]);
    expect({ status, stdout }).toEqual({ status: 1, stdout: expect.stringContaining('Invalid at entry 3') });
  });

  test('a chain that was written again around a removed event does not match its signed head', async () => {
    const c = prepared.pop() as (typeof prepared)[0];
    const ends = (await new Chain(d.store.reads, c.id).from(1, 10)).map(({ through }) => through);
    await tamper(
      c,
      `delete from events where ${second} or (community = $c and kind = ${HEAD}); ${unsign}; delete from audit_entries where community = $c`,
    );
    await chain(c, ends);
    expect(await verify(c, { heads: [c.head] })).toMatchObject({
      status: 'invalid',
      fault: { cause: expect.stringContaining('signed head of entry 3') },
    });
  });

  test('what the chain has not reached is indeterminate, and an event erased meanwhile is still accounted for', async () => {
    const c = prepared.pop() as TestCommunity;
    const [client, note] = [await c.connect(), c.owner.sign()];
    await client.publish(note);
    await client.publish(c.owner.sign({ kind: 5, tags: [['e', note.id]] }));
    const [behind, early] = await Promise.all([
      d.meridian(['audit', 'verify', '--host', c.host, '--json']),
      d.meridian(['audit', 'prove', '--host', c.host, note.id]),
    ]);
    const { seq } = (await d.store.directory.heads([c.id])).get(c.id) as { seq: number };
    expect(JSON.parse(behind.stdout)).toMatchObject({
      status: 'indeterminate',
      through: 4,
      uncovered: { through: seq },
    });
    expect([behind.status, early.status]).toEqual([75, 75]);

    const runner = await startOnly('audit', { ...d.env, MERIDIAN_AUDIT_SECONDS: '0' });
    await signed(d, c).finally(runner.stop);
    expect(await verify(c, { from: 5 })).toMatchObject({ status: 'valid', from: 5 });
    expect((await manage(c, 'proveaudit', [note.id])).result.leaf).toContain(note.id);
    expect(JSON.parse((await manage(c, 'proveaudit', [seq])).result.leaf)).toEqual(
      expect.arrayContaining(['removal', note.id, 'deleted']),
    );
  });
});
