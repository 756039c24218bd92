import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, EVENTUALLY, publishAll, useDeployment } from '../support/acceptance.ts';
import { archiveBefore, countArchived, keyringOf, segmentFiles } from '../support/archive.ts';
import type { TestCommunity } from '../support/deployment.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { idsOf, newKey } from '../support/keys.ts';

const d = useDeployment('auto');

/** Moves a community's one segment to a bucket that answers nothing until it is opened. */
async function silentBucket(c: TestCommunity) {
  const [file] = segmentFiles(d, c);
  const bytes = readFileSync(file);
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const endpoint = await startEndpoint(async (response, { method, url, headers }) => {
    await opened;
    if (method !== 'GET' || !url.includes(basename(file))) return response.writeHead(404).end();
    const [first, last] = headers.range.match(/\d+/g).map(Number);
    const part = bytes.subarray(first, last + 1);
    response
      .writeHead(206, { 'content-length': part.length, 'content-range': `bytes ${first}-${last}/${bytes.length}` })
      .end(part);
  });
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const bucket = { bucket: 'silent', endpoint: endpoint.url, region: 'us-east-1', credentials };
  await d.database.admin`
    insert into archive_buckets values (${c.id}, 1, ${keyringOf(d).sealBucket({ self: c.self, generation: 1 }, bucket)})`;
  return { open, asked: () => endpoint.received.length };
}

test("a read of the archive delays its own event and its connection's later ones, and nobody else's", async () => {
  const c = await d.community();
  const [ann, stranger, bob] = [newKey(), newKey(), newKey()];
  const h = ['h', 'g'];
  const old = nowSeconds() - 600;
  const [note, message, reposted] = [[], [h], []].map((tags) => ann.sign({ kind: 9, tags, created_at: old }));
  const repost = bob.sign({ kind: 6, content: JSON.stringify(reposted), created_at: old });
  await publishAll(await c.connect(c.owner), c.owner.sign({ kind: 9007, tags: [h] }));
  await publishAll(await c.connect(ann), note, message, reposted, repost);
  await archiveBefore(d, c, old + 100);
  expect(await countArchived(d, c)).toBe(4);
  const bucket = await silentBucket(c);
  // The pod forgets the events and the segment.
  await d.restart();
  const [slow, moderator, deleter, quick] = await Promise.all(
    [stranger, c.owner, ann, bob].map((key) => c.connect(key)),
  );

  const held = [
    stranger.sign({ kind: 7, tags: [['e', note.id]] }),
    stranger.sign(),
    stranger.sign({ kind: 9007, tags: [['h', 'later']] }),
  ];
  for (const event of held) slow.send('EVENT', event);
  await expect.poll(bucket.asked, EVENTUALLY).toBeGreaterThan(0);
  const removal = c.owner.sign({ kind: 9005, tags: [h, ['e', message.id]] });
  moderator.send('EVENT', removal);
  const deletion = ann.sign({ kind: 5, tags: [['e', reposted.id]] });
  deleter.send('EVENT', deletion);
  await expect.poll(() => quick.count({ ids: [reposted.id] }), EVENTUALLY).toBe(0);

  const hot = bob.sign();
  await publishAll(
    quick,
    hot,
    bob.sign({ kind: 7, tags: [['e', hot.id]] }),
    bob.sign({ kind: 5, tags: [['e', hot.id]] }),
  );
  await publishAll(quick, bob.sign({ kind: 9007, tags: [['h', 'meanwhile']] }));
  for (const { frames } of [slow, moderator, deleter]) expect(frames).toEqual([]);

  bucket.open();
  for (const { id } of held) expect(await slow.ok(id)).toEqual(ACCEPTED);
  expect([await moderator.ok(removal.id), await deleter.ok(deletion.id)]).toEqual([ACCEPTED, ACCEPTED]);
  expect(await quick.count({ ids: [message.id, repost.id] })).toBe(0);
  const order = await d.database.admin`
    select hex from stored where community = ${c.id} and hex in ${d.database.admin(idsOf(held))} order by seq`.values();
  expect(order.flat()).toEqual(idsOf(held));
}, 60_000);
