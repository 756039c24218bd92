import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Deployment, deploy } from '../support/deployment.ts';
import { ACTIONS, HOUR, MODES, round, type Step } from './access-steps.ts';
import { CHANNELS, type Question, World } from './access-world.ts';
import { SEED, TIMES } from './pool.ts';

const STORIES = 3;
const ROUNDS = 4 * TIMES;
const FIRST_WINDOW_MS = 1000;

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

/** The steps that had to come before an edge ran past it, so the model cannot say what should have happened. */
class Overrun extends Error {}

async function take(world: World, step: Step, edge: number): Promise<void> {
  const { model, story } = world;
  model.now = Date.now();
  story.push(`${'ABCD'[step.who]} ${step.action}`);
  const told = await ACTIONS[step.action](world, step, edge);
  const line = story.pop();
  if (told === undefined) return;
  story.push(`${line} ${told}`);
  await world.checkLive();
  await world.remember();
}

let turns: Promise<unknown> = Promise.resolve();

/** The stories wait for their edges together and work one at a time, so that none holds another up past its edge. */
function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const done = turns.then(work);
  turns = done.catch(() => {});
  return done;
}

async function approach(world: World, steps: Step[], edge: number): Promise<number> {
  const taking = async () => {
    for (const step of steps) await take(world, step, edge);
  };
  const cause = await taking().catch((error) => error);
  if (Date.now() >= edge) throw new Overrun(cause?.message ?? 'The machine is too slow', { cause });
  if (cause) throw cause;
  await world.remember(edge - 1);
  return edge;
}

async function play(world: World, seed: number, windowMs: number): Promise<void> {
  const { watchers } = world;
  for (const { before, after } of fc.sample(round, { seed, numRuns: ROUNDS, unbiased: true })) {
    const edge = await inTurn(() => approach(world, before, Date.now() + windowMs));
    while (Date.now() <= edge) await sleep(edge + 1 - Date.now());
    world.story.push(`the edge ${edge} passes`);
    await world.remember(edge);
    // Half the time a read is the first thing past the edge, and otherwise the relay has to notice by itself.
    const [{ who, channel, dice }] = before;
    if (dice[2] % 2) await world.checkReads(watchers[who], channel);
    await world.checkLive();
    await inTurn(async () => {
      for (const step of after) await take(world, step, edge);
      for (const [i, watcher] of watchers.entries()) await world.checkReads(watcher, CHANNELS[(i + who) % 3]);
    });
  }
  await world.remember(Date.now() + HOUR - 10_000);
  await world.remember(Date.now() + HOUR);
}

/** For each moment, an answer that changed, with that answer just before. Where none did, any one. */
function worthAsking({ moments }: World): Question[] {
  return moments.flatMap((questions, n) => {
    const changed = [...questions.keys()].filter((i) => n > 0 && moments[n - 1][i].allowed !== questions[i].allowed);
    const at = changed[n % changed.length];
    return at === undefined ? [questions[(n * 7) % questions.length]] : [moments[n - 1][at], questions[at]];
  });
}

async function checkThePast(world: World, byCommand: boolean): Promise<void> {
  const questions = worthAsking(world);
  for (const { key, verb, place, at, allowed } of questions) {
    const answer = await world.manage('can', key, verb, place || null, { asOf: new Date(at).toISOString() });
    expect(answer, `can ${world.name(key)} ${verb} "${place}" at ${at}`).toMatchObject({ allowed });
  }
  for (const allowed of byCommand ? [true, false] : []) {
    const { key, verb, place, at } = questions.findLast((each) => each.place && each.allowed === allowed) as Question;
    const options = ['--host', world.community.host, '--as-of', new Date(at).toISOString(), '--json'];
    const { status, stdout } = await deployment.meridian(['can', key, verb, place, ...options]);
    expect([status, JSON.parse(stdout).allowed]).toEqual([allowed ? 0 : 1, allowed]);
  }
}

test.concurrent.for(Array.from({ length: STORIES }, (_, n) => n))(
  'readers see and write what a naive model allows, and `can` remembers it: story %i',
  { timeout: 240_000 * TIMES },
  async (n) => {
    for (let windowMs = FIRST_WINDOW_MS; ; windowMs *= 2) {
      const mode = MODES[n % MODES.length];
      const world = await inTurn(() => World.create(deployment, mode));
      try {
        await play(world, SEED + n, windowMs);
        return await inTurn(() => checkThePast(world, n < 2));
      } catch (error) {
        // Waiting in vain for an answer overruns too, however long the window.
        if (error instanceof Overrun && windowMs < (error.cause ? 2 : 8) * FIRST_WINDOW_MS) continue;
        (error as Error).message += `\nSeed ${SEED + n}, from ${mode}:\n${world.story.join('\n')}`;
        throw error;
      }
    }
  },
);
