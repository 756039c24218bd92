import { equal, ok } from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call } from '../../relay/test/support/http.ts';
import { owner, Venue } from '../load/venue.ts';
import type { Feature, Trial } from './feature.ts';
import { HOSTING_HOST, LOBBY, office, SIZE, square, staff } from './world.ts';

/** A command that exits with anything but 0 fails the run. */
async function timeCommand({ world, time }: Trial, ...args: string[]): Promise<string> {
  return (await time(() => world.stage.relay.command(...args))).stdout;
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
      equal(await (await venue.connect()).count({ kinds: [1] }), trial.n);
      await venue.caughtUp();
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
        await call(Number(stage.relay.urls[0].port), '/api/hosting/communities', options);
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
