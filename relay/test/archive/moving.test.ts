import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { newestFirst, useDeployment } from '../support/acceptance.ts';
import { archive, archivedTexts, countArchived, DAY, segmentFiles, storeUnseen } from '../support/archive.ts';
import { eventually, startOnly } from '../support/consumers.ts';
import { idsOf } from '../support/keys.ts';

// The pod that answers moves nothing, and nothing tells it of a move.
const d = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

/** Three segments. */
const COUNT = 8400;
/** A reader asks no more often than this, which leaves the machine to the mover. */
const PAUSE_MS = 100;
const START = nowSeconds() - 100 * DAY;
const hex = (text: string) => hash('sha256', text);
const EVENTS: NostrEvent[] = newestFirst(
  Array.from({ length: COUNT }, (_, n) => ({
    id: hex(`id ${n}`),
    pubkey: hex(`author ${n % 7}`),
    created_at: START + (n >> 2),
    kind: 1,
    tags: [['t', `${n % 50}`]],
    content: `note ${n}`,
    sig: hex(`sig ${n}`).repeat(2),
  })),
);

test('answers have no gap or repeat while events move, the mover is killed and the key changes', async () => {
  const c = await d.community();
  for (let at = 0; at < COUNT; at += 1000) await storeUnseen(d, c, EVENTS.slice(at, at + 1000));
  await archive(d, c, 'set', '--hot', '1d');

  let moving = true;
  const reader = async (ask: (client, round: number) => Promise<void>) => {
    const client = await c.connect();
    for (let round = 0; moving; round++) await Promise.all([ask(client, round), sleep(PAUSE_MS)]);
  };
  const expectAnswer = async (client, filter, test: (event: NostrEvent) => boolean) =>
    expect(idsOf(await client.query({ ...filter, limit: 300 }))).toEqual(idsOf(EVENTS.filter(test).slice(0, 300)));
  const reading = Promise.all([
    reader((client, round) =>
      expectAnswer(client, { '#t': [`${round % 50}`] }, ({ tags }) => tags[0][1] === `${round % 50}`),
    ),
    reader((client, round) => {
      const until = START + ((round * 617) % (COUNT >> 2));
      return expectAnswer(client, { until }, ({ created_at }) => created_at <= until);
    }),
    reader(async (client) => expect(await client.count({ kinds: [1] })).toBe(COUNT)),
  ]);
  const work = async () => {
    const { admin } = d.database;
    // A locked row stops the first segment's move half way.
    const locker = await admin.reserve();
    await locker`begin`;
    await locker`select from events where strpos(body, ${EVENTS[COUNT - 2000].id}) > 0 for update`;
    const killed = await startOnly('archive', d.env);
    onTestFinished(async () => void (await killed.kill()));
    await eventually(async () => expect(await countArchived(d, c)).toBeGreaterThanOrEqual(2000));
    await killed.kill();
    await locker`rollback`;
    locker.release();
    expect(await countArchived(d, c)).toBeLessThan(4096);
    await admin`update archives set held_until = now()`;

    expect(await archive(d, c, 'run')).toMatchObject({ events: COUNT, toRewrite: 0 });
    await d.meridian(['key', 'rotate']);
    return archive(d, c, 'run');
  };
  const [shown] = await Promise.all([
    work().finally(() => {
      moving = false;
    }),
    reading,
  ]);
  expect(shown).toMatchObject({ events: COUNT, toRewrite: 0, generations: [2] });
  expect(segmentFiles(d, c)).toHaveLength(shown.segments);
  expect(idsOf(newestFirst(await archivedTexts(d, c)))).toEqual(idsOf(EVENTS));
});
