import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../relay/runtime/database.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { createDatabase } from '../../relay/test/support/postgres.ts';
import { serializeEvent } from '../../schema/event.ts';
import { cardField, ENTRY_FIELDS, sortKeyOf } from '../../schema/index-entry.ts';
import { keyHint } from '../../schema/keys.ts';

test('each place where the SQL cuts a field out of an index entry is a field of the layout', () => {
  const schema = readFileSync('schema/schema.sql', 'utf8');
  const cuts = [
    ...schema.matchAll(/card_field\((?:\w+\.)?card, (\d+), (\d+)\)/g),
    ...schema.matchAll(/substring\((?:\w+\.)?card from (\d+) for (\d+)\)/g),
  ];
  const fieldAt = (from: number, width: string) =>
    Object.keys(ENTRY_FIELDS).find((field) => cardField(field) === `substring(card from ${from} for ${width})`);
  // In `archived`, the column begins after the number.
  const fields = cuts.map(
    ([cut, from, width]) => fieldAt(+from, width) ?? fieldAt(+from + ENTRY_FIELDS.seq, width) ?? cut,
  );
  expect(new Set(fields)).toEqual(new Set(['seq', 'kind', 'audience', 'size']));
});

test('Postgres stores, lists and removes an event with the fields that were written', async () => {
  const { env, admin } = await createDatabase();
  const store = openStore({ connection: { url: env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) });
  onTestFinished(() => store.close());
  const key = newKey();
  const given = { hosts: ['layout.test'], mode: 'open', self: key.pubkey, sealedKey: key.secret, owner: key.pubkey };
  const community = await store.directory.create(given);
  const own = store.of(community);
  const [kind, audience, expiry] = [4321, 0x01020304, 4_000_000_000];
  const event = key.sign({ kind, tags: [['expiration', String(expiry)]] });
  const json = serializeEvent(event);
  const [seq] = (await own.commit(null, [{ event, json, audience, implied: [] }])).outcomes;

  const sortKey = sortKeyOf(event.created_at, event.id);
  const entry = { sortKey, seq, kind, audience, authorHint: keyHint(key.pubkey), size: json.length + 1, expiry };
  expect(Object.keys(entry)).toEqual(Object.keys(ENTRY_FIELDS));
  expect(await own.readLog(0, seq, 1)).toEqual([entry]);
  expect(await own.indexEntriesOf([seq])).toEqual([entry]);
  const [logged] = (await own.records.page({}, 0, 100)).entries;
  expect(logged).toMatchObject({ ...entry, id: event.id, imported: false });
  expect(Math.abs(logged.acceptedAt - Date.now())).toBeLessThan(600_000);

  await own.deletions.bar([event.id]);
  const removals =
    await admin`select event_kind as kind, event_audience as audience from acts where event_id is not null`;
  expect(removals).toEqual([{ kind, audience }]);
});
