import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import type { Community } from '../../../schema/community.ts';
import { type NostrEvent, nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { readSegments } from '../../../subsystems/archive/archive-store.ts';
import { ArchiveStore } from '../../../subsystems/archive/index.ts';
import { keyringOf as vaultsFor } from '../../runtime/archive/keyring.ts';
import { readSettings } from '../../runtime/settings.ts';
import type { Deployment, TestCommunity } from './deployment.ts';

export const DAY = 86_400;
const PATIENT = { timeout: 30_000, interval: 50 };

/** Runs `meridian archive ...` on a community, and returns what it shows. */
export async function archive(d: Deployment, { host }: { host: string }, ...args: string[]) {
  const { status, stdout, stderr } = await d.meridian(['archive', ...args, '--host', host, '--json']);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

export function keyringOf(d: Deployment) {
  return vaultsFor(readSettings(d.env));
}

export async function archiveOf({ store }: Deployment, { id }: { id: number }) {
  return new ArchiveStore(store.router(id).writes, (await store.directory.get(id)) as Community);
}

/** Stores public events past the relay, which then has none of them in its cache. Nothing checks a signature. */
export async function storeUnseen({ store }: Deployment, { id }: TestCommunity, events: NostrEvent[]) {
  const draft = { audience: 0, implied: [], deletion: undefined, unkept: false };
  const drafts = events.map((event) => ({ ...draft, event, json: serializeEvent(event) }));
  await store.of((await store.directory.get(id)) as Community).commit(null, drafts);
}

/** Waits until every segment is under this generation's key, and the older keys are gone. */
export async function onlyGeneration(d: Deployment, c: TestCommunity, generation: number) {
  const archive = await archiveOf(d, c);
  await vi.waitUntil(async () => (await archive.generations())[0].generation === generation, PATIENT);
}

/** An event stays hot until it can set nothing off. */
export function consumed(d: Deployment, { id }: TestCommunity) {
  const behind = async () =>
    (await d.store.cursors.progress(['workflows', 'push'], id)).some(({ behind }) => behind > 0);
  return vi.waitUntil(async () => !(await behind()), PATIENT);
}

/** Has the relay archive what was created before a second, or a little later on a slow machine, and waits until it has. */
export async function archiveBefore(d: Deployment, c: TestCommunity, second: number) {
  await consumed(d, c);
  const archive = await archiveOf(d, c);
  await archive.addGeneration(keyringOf(d).mint(c, 1, undefined));
  await d.store.directory.change(c.id, ({ settings }) => ({
    settings: { ...settings, hotDays: (nowSeconds() - second) / DAY },
  }));
  await archive.restart();
  await settled(d, c);
}

/** Waits until the relay has nothing left to do in a community's archive. */
export function settled(d: Deployment, { id }: { id: number }) {
  const chores = () => d.database.admin`
    select from archives where community = ${id} and (unfinished or due <= now() or held_until > now())
    union all select from segments where community = ${id} and stale
    union all select from archive_litter where community = ${id} and due <= now()`;
  return vi.waitUntil(async () => (await chores()).length === 0, PATIENT);
}

export async function countArchived(d: Deployment, { id }: { id: number }) {
  return (await d.database.admin`select from archived where community = ${id}`).length;
}

/** What someone with the keys would find in the data folder, which must hold no object but the segments'. */
export async function archivedTexts(d: Deployment, c: TestCommunity): Promise<NostrEvent[]> {
  const { segments } = keyringOf(d);
  const numbers = (await d.database.admin`select number from segments where community = ${c.id}`).map(
    (row) => row.number,
  );
  expect(segmentFiles(d, c)).toHaveLength(numbers.length);
  const entries = await Promise.all(
    (await readSegments(d.store.router(c.id).reads, c.id, numbers)).map((one) => segments.entries(one)),
  );
  return entries.flat().map(({ text }) => JSON.parse(text.toString()));
}

/** The paths of a community's segments in the data folder. */
export function segmentFiles(d: Deployment, { id, self }: TestCommunity) {
  const folder = join(d.env.MERIDIAN_DATA_DIR, 'blobs', `${id}-${self.slice(0, 16)}`, 'archive');
  return readdirSync(folder).map((name) => join(folder, name));
}
