import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { SETTINGS } from '../backup/support.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { withPatchedBuild } from '../support/patched.ts';
import { startRelay } from '../support/relay-process.ts';
import { AT_LARGE, height } from './access-model.ts';
import { ACTIONS, backUp, type Cast, importCommands, type Pick } from './authority-steps.ts';
import { ROOMS, Society } from './authority-world.ts';
import { SEED, TIMES } from './pool.ts';

/** `FUZZ_SEED` and `FUZZ_TIMES` ask for other stories, and more. */
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? SEED);
const STORIES = 2 * TIMES;
const STEPS = 54;

/** More than a story needs. They are taken from the end, so another number gives other stories. */
const DICE = 2400;

const WEIGHTS: Record<keyof typeof ACTIONS, number> = {
  grant: 14,
  remove: 3,
  claim: 7,
  invite: 3,
  inviteToRoom: 2,
  edit: 2,
  ban: 2,
  timeout: 1,
  installApp: 1,
  makeAgent: 1,
  removeAllOwners: 1,
  replay: 2,
};
const NAMES = Object.entries(WEIGHTS).flatMap(([name, weight]) =>
  Array<keyof typeof ACTIONS>(weight).fill(name as never),
);

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ ...SETTINGS, MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

function castOf({ people, authority }: Society, pick: Pick): Cast {
  const place = pick([AT_LARGE, AT_LARGE, ...ROOMS]);
  const staff = people.filter(({ pubkey }) => authority.power(pubkey, place) >= height('moderator'));
  const actor = pick([...staff, ...staff, ...staff, ...staff, pick(people)]);
  return { actor, subject: pick([actor, ...people]).pubkey, place, reason: pick(['', 'an audit']), pick };
}

async function take(society: Society, pick: Pick): Promise<void> {
  const [name, cast] = [pick(NAMES), castOf(society, pick)];
  const outcome = await ACTIONS[name](society, cast);
  if (!outcome) return;
  const [asked, allowed, { ok, error, message }] = outcome;
  const told = JSON.stringify({ ...asked, reason: cast.reason })
    .replace(/[0-9a-f]{64}/g, (key) => society.name(key))
    .replace(/\d{13}/g, (time) => `day ${society.authority.dates.indexOf(Number(time)) + 1}`);
  society.story.push(`${society.name(cast.actor.pubkey)} ${name} ${told}: ${error ?? message ?? ''}`);
  expect(ok ?? error === undefined, 'whether the relay allows it').toBe(allowed);
  const asker = pick(society.people);
  await Promise.all([
    society.checkRoles(),
    society.checkReaders(asker),
    society.checkStreams(),
    society.checkFeeder(asker),
  ]);
}

/** With `operated`, the operator imports into the community, backs it up, and later restores that backup. */
async function play(on: Deployment, seed: number, operated: boolean): Promise<void> {
  const dice = fc.sample(fc.nat(), { seed, numRuns: DICE, unbiased: true });
  const pick: Pick = (items) => items[(dice.pop() as number) % items.length];
  const society = new Society(on, seed % 2 ? 'members' : 'open');
  const [importAt, backUpAt, restoreAt] = [0, 1, 2].map((third) => 1 + third * 17 + pick([0, 4, 8, 12, 16]));
  let restore: (() => Promise<void>) | undefined;
  try {
    await society.found();
    for (let step = 0; step < STEPS; step++) {
      if (operated && step === importAt) await importCommands(society);
      if (operated && step === backUpAt) restore = await backUp(society);
      if (step === restoreAt) await restore?.();
      society.model.now = Date.now();
      await take(society, pick);
    }
  } catch (error) {
    (error as Error).message += `\nSeed ${seed}:\n${society.story.join('\n')}`;
    throw error;
  } finally {
    await society.close();
  }
}

test.concurrent.for(Array.from({ length: STORIES }, (_, n) => FIRST_SEED + n))(
  'nobody holds power that was not rightfully given, there is always an owner, and nothing widens: seed %i',
  { timeout: 240_000 },
  // The operator's commands take most of a story's time, so a long run has them in one story of five.
  (seed) => play(deployment, seed, (seed - FIRST_SEED) % 10 < 2),
);

test.each([
  {
    fault: 'a grant dated ahead outlives a later decision',
    patch: { file: 'relay/core/access/rows.js', from: 'since <= earliest.decided', to: 'true' },
    found: /the roles on day [1-3]/,
    first: SEED + 4,
  },
  {
    fault: 'a stream outlives its grant',
    patch: { file: 'relay/features/streams/peer.js', from: 'handle.stream && checkStream', to: 'false && checkStream' },
    found: /the stream in \w+ still/,
    first: SEED,
  },
])('the model catches a build in which $fault', { timeout: 240_000 }, ({ patch, found, first }) =>
  withPatchedBuild(patch, async (main) => {
    await deployment.relay.stop();
    const relay = await startRelay(deployment.env, { main });
    const stories = async () => {
      // The first is known to meet the fault. The others allow for a change to the steps.
      for (let n = 0; n < 10; n++) await play({ ...deployment, relay }, first + n, false);
    };
    await expect(stories().finally(() => relay.stop())).rejects.toThrow(found);
  }),
);
