import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { useDeployment } from '../support/acceptance.ts';
import { archiveBefore, archivedTexts, countArchived, DAY, settled } from '../support/archive.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { launch } from '../support/relay-process.ts';
import { storeUnsigned } from '../support/unsigned.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { commandsOf, idsIn, PATIENT, unsigned } from './support.ts';

const d = useDeployment('auto');

const filter = (conditions: object) => ['--filter', JSON.stringify(conditions)];
const underWay = ({ id }) =>
  d.database.admin`select payload::jsonb from jobs where community = ${id} and type = 'deletion'`;
const ended = (c) => vi.waitUntil(async () => (await underWay(c)).length === 0, PATIENT);
const recorded = async ({ id }) => [
  ...(await d.database
    .admin`select action, detail from acts where community = ${id} and action like 'deletion%' order by seq`),
];
const stored = async ({ id }) =>
  (await d.database.admin`select from stored where community = ${id} and kind = 1`).length;

/** Starts a deletion of many events, and returns its process once a part has gone. A locked row holds up the rest. */
async function halfway() {
  const c = await d.community();
  const spammer = newKey();
  const spam = unsigned(spammer.pubkey, 1200);
  await storeUnsigned(d, c, 0, spam);
  const lock = await d.database.admin.reserve();
  await lock`begin`;
  await lock`select from events where community = ${c.id} and substr(body, 8, 64) = ${spam[700].id} for update`;
  const child = launch(['delete', '--host', c.host, '--yes', ...filter({ authors: [spammer.pubkey] })], d.env);
  const exited = once(child, 'close');
  await vi.waitUntil(async () => (await underWay(c))[0]?.payload.erased >= 500, PATIENT);
  const release = () => lock`rollback`.then(() => lock.release());
  return { c, spammer, child, exited, release };
}

test('scan, export and delete agree on a filter, hot or archived, and spare the rest and the neighbour', async () => {
  const [c, neighbour] = await Promise.all([d.community(), d.community()]);
  const { json, text, scan } = commandsOf(d, c);
  const [spammer, other] = [newKey(), newKey()];
  const at = (days: number) => ({ created_at: nowSeconds() - days * DAY });
  const spam = [1, 2, 20, 30].map((days) => spammer.sign({ ...at(days), tags: [['t', 'coins']] }));
  const kept = [spammer.sign(at(3)), other.sign(at(25))];
  const [client, next] = await Promise.all([c.connect(), neighbour.connect()]);
  for (const event of [...spam, ...kept]) await Promise.all([client.publish(event), next.publish(event)]);
  await archiveBefore(d, c, nowSeconds() - 10 * DAY);
  expect(await countArchived(d, c)).toBe(3);

  const coins = { '#t': ['coins'] };
  const [scanned, limited, counted, exported, dry] = await Promise.all([
    scan(coins),
    scan({ ...coins, limit: 3 }),
    text('scan', '--count', ...filter(coins)),
    text('export', ...filter(coins)),
    json('delete', '--dry-run', ...filter(coins)),
  ]);
  expect([scanned, limited, counted]).toEqual([idsOf(spam), idsOf(spam).slice(0, 3), '4\n']);
  expect(idsIn(exported).sort()).toEqual(idsOf(spam).sort());
  expect(dry).toEqual({ matching: 4, spared: 0 });
  expect(await client.query(coins)).toHaveLength(4);

  expect(await text('delete', '--yes', ...filter(coins))).toBe('Erased 4 events.\n');
  await expect.poll(() => client.query({ kinds: [1] })).toEqual(kept);
  await settled(d, c);
  expect(await archivedTexts(d, c)).toEqual([kept[1]]);
  expect(await next.query({ kinds: [1] })).toHaveLength(6);
  expect(await recorded(c)).toMatchObject([
    { action: 'deletion_began', detail: { actor: OPERATOR, filter: JSON.stringify(coins) } },
    { action: 'deletion_finished', detail: { erased: 4 } },
  ]);
  await text('audit', 'verify');
});

test('a filter that could take more than was meant erases nothing, and a search takes only its matches', async () => {
  const c = await d.community();
  const { attempt, json, scan } = commandsOf(d, c);
  const notes = ['free coins', 'good morning'].map((content) => newKey().sign({ content }));
  const client = await c.connect();
  for (const note of notes) await client.publish(note);
  const bad = ['{"authors":null}', '{"author":["x"]}', '{"limit":1}', '[]', '{"search":" "}', '{"authors":[""]}', '{'];
  bad.push('{"search":"coins domain:spam.example"}', '{"search_mode":"prefix"}');
  const answers = await Promise.all([
    ...bad.map((text) => attempt('delete', '--yes', '--filter', text)),
    attempt('delete', ...filter({})),
  ]);
  expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 2));
  expect(answers.at(-1)?.stderr).toContain('--yes');
  expect(await json('delete', '--yes', ...filter({ authors: [] }))).toEqual({ erased: 0 });
  expect(await json('delete', '--yes', ...filter({ search: 'coins' }))).toEqual({ erased: 1 });
  expect(await scan({ kinds: [1] })).toEqual([notes[1].id]);
});

test('a pod finishes what a killed command began, counts each event once, and takes none that came later', async () => {
  const { c, spammer, child, exited, release } = await halfway();
  child.kill('SIGKILL');
  await exited;
  await release();
  const later = spammer.sign({ created_at: nowSeconds() - DAY });
  const client = await c.connect();
  expect(await client.publish(later)).toMatchObject({ ok: true });
  expect(await stored(c)).toBeGreaterThan(1);
  // Pods otherwise leave it to the command for ten seconds.
  await d.database.admin`update jobs set due = now() where community = ${c.id}`;
  await ended(c);
  expect(await client.query({ kinds: [1] })).toEqual([later]);
  expect((await recorded(c)).at(-1)).toMatchObject({ action: 'deletion_finished', detail: { erased: 1200 } });
});

test('Ctrl-C cancels the rest, and the record says how many went', async () => {
  const { c, child, exited, release } = await halfway();
  child.kill('SIGINT');
  await release();
  expect(await exited).toEqual([1, null]);
  const left = await stored(c);
  expect(left).toBeGreaterThan(0);
  expect(await underWay(c)).toHaveLength(0);
  expect((await recorded(c)).at(-1)).toMatchObject({ action: 'deletion_cancelled', detail: { erased: 1200 - left } });
});

test('the operator lists and cancels a deletion of theirs, and staff can do neither', async () => {
  const { c, spammer, child, exited, release } = await halfway();
  child.kill('SIGKILL');
  await exited;
  await release();
  // A write waits for the piece that was held up, which would set the time again.
  await (await c.connect()).publish(newKey().sign({ kind: 7 }));
  await d.database.admin`update jobs set due = now() + interval '1 hour' where community = ${c.id}`;
  const { json } = commandsOf(d, c);
  const [{ id, erased, ...listed }] = await json('deletion', 'list');
  expect(listed).toMatchObject({ actor: OPERATOR, filter: { authors: [spammer.pubkey] } });
  const asOwner = async (method, ...params) => (await c.call('/', { as: c.owner, body: { method, params } })).json;
  expect(await asOwner('listdeletions')).toEqual({ result: [] });
  expect((await asOwner('canceldeletion', id)).error).toMatch(/no such deletion/);
  expect(await json('deletion', 'cancel', id)).toEqual({ erased });
  expect(await underWay(c)).toHaveLength(0);
  expect(await stored(c)).toBe(1200 - erased);
});

test("an admin's purge spares and hides what was private, and the operator's takes that too", async () => {
  const { community: c, owner, ann, bob } = await team(d);
  const { json, scan } = commandsOf(d, c);
  await bob.create('room', CLOSED_TO_OTHERS, ann);
  const { message } = await ann.try(41_010, [['p', bob.pubkey]]);
  const [direct] = /[0-9a-f-]{32,}/.exec(message) as string[];
  const secrets = [await ann.post(4, [['p', bob.pubkey]]), await ann.postIn(direct, 9)];
  await Promise.all([ann.post(1), ann.post(0, [], '{}'), ann.postIn('room', 9)]);

  expect((await bob.rpc('purgepubkey', ann.pubkey)).error).toMatch(/^restricted/);
  await owner.call('addgrant', bob.pubkey, 'moderator');
  expect((await bob.rpc('purgepubkey', owner.pubkey)).error).toMatch(/^restricted/);
  expect(await recorded(c)).toEqual([]);

  await owner.call('purgepubkey', ann.pubkey, 'spam');
  await ended(c);
  expect(await owner.call('listbannedpubkeys')).toMatchObject([{ pubkey: ann.pubkey, reason: 'spam' }]);
  expect((await scan({ authors: [ann.pubkey] })).sort()).toEqual(idsOf(secrets).sort());
  expect((await recorded(c)).at(-1)?.detail).toMatchObject({ actor: owner.pubkey, erased: 3 });

  expect(await json('ban', ann.pubkey, '--purge')).toEqual([{ subject: ann.pubkey, erased: 2 }]);
  expect(await owner.call('listbannedpubkeys')).toMatchObject([{ reason: 'spam' }]);
  expect(await scan({ authors: [ann.pubkey] })).toEqual([]);
  const audit = async () => JSON.stringify(await owner.call('listaudit', { acts: true, limit: 100 }));
  await expect.poll(async () => (await audit()).match(/deletion_finished/g)?.length, PATIENT).toBe(2);
  // Only the admin's own deletion shows its filter and its count.
  expect((await audit()).match(/"filter"|"erased":\d/g)).toHaveLength(2);
});

test("an empty filter spares the relay's own records", async () => {
  const { community: c, owner, ann } = await team(d);
  await owner.create('general', [], ann);
  await ann.postIn('general', 9);
  const { json, text } = commandsOf(d, c);
  expect((await json('delete', '--yes', ...filter({}))).erased).toBeGreaterThan(0);
  await expect.poll(() => ann.messages('general')).toEqual([]);
  expect(await ann.roles('general')).toHaveProperty(ann.pubkey);
  await text('audit', 'verify');
});
