import { equal, ok } from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../../relay/test/support/client.ts';
import { call } from '../../relay/test/support/http.ts';
import { startPostgres } from '../../relay/test/support/postgres.ts';
import { until } from '../faults/crowd.ts';
import { owner, publish, times, Venue } from '../load/venue.ts';
import { startMeridian } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import type { Feature, Trial } from './feature.ts';
import { HOSTING_HOST, LOBBY, office, SIZE, secondOf, square, staff } from './world.ts';

/** A command that exits with anything but 0 fails the run. */
async function timeCommand({ world, time }: Trial, ...args: string[]): Promise<string> {
  return (await time(() => world.stage.relay.command(...args))).stdout;
}

async function expectNotes(venue: Venue, count: number): Promise<void> {
  equal(await (await venue.connect()).count({ kinds: [1] }), count);
  await venue.caughtUp();
}

const linesWith = (text: string, part: string): number => text.split('\n').filter((line) => line.includes(part)).length;

export const COMMANDS: Feature[] = [
  {
    name: 'export',
    about: '`meridian export` of n notes',
    n: SIZE.notes,
    async run(trial) {
      const [{ venue }, file] = [
        await square(trial.world),
        join(trial.world.stage.folder, `${trial.world.name}.jsonl`),
      ];
      await timeCommand(trial, 'export', '--host', venue.host, file);
      equal(linesWith(readFileSync(file, 'utf8'), '"kind":1,'), trial.n);
    },
  },
  {
    name: 'import',
    about: '`meridian import` of n notes',
    n: SIZE.notes,
    async run(trial) {
      const { stage, name } = trial.world;
      const [{ notes }, file] = [await square(trial.world), join(stage.folder, 'import.jsonl')];
      const venue = await Venue.create(stage, `copy-${name}`, 'open');
      writeFileSync(file, notes.map((note) => JSON.stringify(note)).join('\n'));
      await timeCommand(trial, 'import', '--host', venue.host, file);
      await expectNotes(venue, trial.n);
    },
  },
  {
    name: 'sync',
    about: '`meridian sync` pulls n notes',
    n: SIZE.notes,
    async run(trial) {
      const { stage, name } = trial.world;
      const [{ notes }, venue] = [await square(trial.world), await Venue.create(stage, `sync-${name}`, 'open')];
      await using other = await startMeridian();
      await publish(await Client.connect(other.port), notes);
      await catchUp(other);
      await timeCommand(trial, 'sync', '--host', venue.host, other.urls[0].href);
      await expectNotes(venue, trial.n);
    },
  },
  {
    name: 'backup',
    about: '`meridian backup` of n notes',
    n: SIZE.notes,
    async run(trial) {
      const [{ venue }, file] = [await square(trial.world), join(trial.world.stage.folder, `${trial.world.name}.age`)];
      ok(JSON.parse(await timeCommand(trial, 'backup', '--host', venue.host, file, '--json')).events >= trial.n);
    },
  },
  {
    name: 'archive',
    about: 'n old notes go to the archive after `meridian archive set`',
    n: SIZE.notes,
    async run({ world: { stage, name }, n, time }) {
      const venue = await Venue.create(stage, `archive-${name}`, 'open');
      const notes = times(n, (i) => owner.sign({ created_at: secondOf(i, n) - 30 * 86_400 }));
      await publish(await venue.connect(), notes);
      await venue.caughtUp();
      const archive = async (...args: string[]): Promise<{ events: number }> =>
        JSON.parse((await stage.relay.command('archive', ...args, '--host', venue.host, '--json')).stdout);
      await time(async () => {
        await archive('set', '--hot', '7d');
        await until('the notes to be archived', async () => (await archive('show')).events >= n);
      });
      await expectNotes(venue, n);
    },
  },
  {
    name: 'audit',
    about: '`meridian audit verify` over n notes',
    n: SIZE.notes,
    async run(trial) {
      const { venue } = await square(trial.world);
      const { status, leaves } = JSON.parse(
        await timeCommand(trial, 'audit', 'verify', '--host', venue.host, '--json'),
      );
      ok(status === 'valid' && leaves >= trial.n);
    },
  },
  {
    name: 'who',
    about: '`meridian who read` a channel of n members',
    n: SIZE.members,
    async run(trial) {
      const [venue] = [await office(trial.world), await staff(trial.world)];
      const listing = await timeCommand(trial, 'who', 'read', LOBBY, '--host', venue.host);
      equal(linesWith(listing, 'its role in the channel'), trial.n + 1);
    },
  },
  {
    name: 'communities',
    about: '`meridian community list`, after n more were created',
    n: 30,
    async run(trial) {
      const { stage, name } = trial.world;
      for (let left = trial.n; left > 0; left--) {
        const options = { host: HOSTING_HOST, as: owner, body: { name: `team-${name}-${left}`, owner: owner.pubkey } };
        await call(stage.relay.port, '/api/hosting/communities', options);
      }
      equal(linesWith(await timeCommand(trial, 'community', 'list'), `team-${name}-`), trial.n);
    },
  },
  {
    name: 'doctor',
    about: '`meridian doctor`, after n notes were added',
    n: SIZE.notes,
    fixed: true,
    async run(trial) {
      await square(trial.world);
      equal(JSON.parse(await timeCommand(trial, 'doctor', '--json')).ok, true);
    },
  },
];

/** It comes last, since later communities would be made on the second shard. */
export const MOVE: Feature = {
  name: 'move',
  about: '`meridian community move` of n notes to another shard',
  n: SIZE.notes,
  async run(trial) {
    const { stage } = trial.world;
    const { venue } = await square(trial.world);
    if (!stage.shard) {
      stage.shard = await startPostgres();
      await stage.relay.command('shard', 'add', 'second', (await stage.shard.createDatabase()).env.DATABASE_URL);
    }
    await timeCommand(trial, 'community', 'move', venue.host, '--to', 'second');
    await expectNotes(venue, trial.n);
  },
};
