import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runningServer } from '../../subsystems/postgres/embedded/cluster.ts';
import { openEmbedded } from '../../subsystems/postgres/embedded/embedded.ts';
import { Client } from './support/client.ts';
import { idsOf, newKey } from './support/keys.ts';
import { createDataDir } from './support/postgres.ts';
import { meridian, startRelay } from './support/relay-process.ts';
import { publishAll } from './support/search.ts';

// Debian packages one major version, so `--force` takes the same path to that one.
const UPGRADE = ['db', 'upgrade', '--force', '--json'];
const key = newKey();
const notes = ['plain', 'tab\tand \\. and \0 and \ud800', '\n\\.\n'].map((content) => key.sign({ content }));

let outer: string;
let env: { MERIDIAN_DATA_DIR: string };
const inside = (name: string) => join(env.MERIDIAN_DATA_DIR, name);
beforeAll(async () => {
  outer = await createDataDir();
  env = {
    MERIDIAN_DATA_DIR: process.platform === 'linux' ? join(outer, 'a long, "odd" name '.repeat(6)) : `${outer}/data`,
  };
  renameSync(await createDataDir(), env.MERIDIAN_DATA_DIR);
});
afterAll(() => rmSync(outer, { recursive: true }));

async function withRelay(work: (client: Client) => Promise<unknown>) {
  const relay = await startRelay(env);
  await work(await Client.connect(relay.port)).finally(relay.stop);
}

test('is refused while the relay or a command uses the database', async () => {
  await withRelay(async (client) => {
    await publishAll(client, notes);
    expect(await meridian(UPGRADE, env)).toMatchObject({
      status: 78,
      stderr: expect.stringContaining('Another relay'),
    });
  });
  const command = await openEmbedded({ dataDir: env.MERIDIAN_DATA_DIR, serving: false, onError: console.error });
  expect(await meridian(UPGRADE, env).finally(command.close)).toMatchObject({ status: 75 });
});

test('does nothing when there is no newer version', async () => {
  expect(await meridian(['db', 'upgrade'], env)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('already'),
  });
});

test('carries everything over, keeps the old cluster, and survives a cut between its two renames', async () => {
  const { status, stdout, stderr } = await meridian(UPGRADE, env);
  expect(status, stderr).toBe(0);
  const { kept } = JSON.parse(stdout);
  expect(existsSync(join(kept, 'PG_VERSION'))).toBe(true);
  expect([runningServer(kept), runningServer(inside('postgres'))]).toEqual([undefined, undefined]);
  expect(readdirSync(env.MERIDIAN_DATA_DIR).filter((name) => /draft|new/.test(name))).toEqual([]);
  expect(await meridian(UPGRADE, env)).toMatchObject({ status: 78, stderr: expect.stringContaining('in the way') });

  renameSync(inside('postgres'), inside('postgres.new'));
  await withRelay(async (client) => {
    const later = key.sign();
    await publishAll(client, [later]);
    const found = await client.query({ kinds: [1] });
    expect(found).toEqual(expect.arrayContaining(notes));
    expect(idsOf(found).sort()).toEqual(idsOf([...notes, later]).sort());
  });

  rmSync(inside('postgres'), { recursive: true });
  renameSync(kept, inside('postgres'));
  await withRelay(async (client) =>
    expect(idsOf(await client.query({ kinds: [1] })).sort()).toEqual(idsOf(notes).sort()),
  );
});
