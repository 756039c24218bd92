import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { freePort } from '../support/postgres.ts';
import { MAIN } from '../support/relay-process.ts';
import { Values } from './output.ts';
import { stepsOf } from './page.ts';
import { openTerminal } from './terminal.ts';

interface Options {
  /** The test's own Postgres, which takes the place of the one on port 5432. */
  postgres?: { port: number };
  /** Every command that the page marks as not run, with what the test does in its place, if anything. */
  notRun?: Record<string, ((home: string) => unknown) | null>;
}

const PATIENCE_MS = 40_000;

const swapping = (pairs: number[][]) => (text: string) =>
  text.replace(/\b\d{4,5}\b/g, (word) => String(pairs.find(([from]) => String(from) === word)?.[1] ?? word));

/** Types a guide's commands into one shell, and expects of each the output and the exit status that the page gives. */
export async function followGuide(name: string, { postgres, notRun = {} }: Options = {}) {
  const steps = stepsOf(`docs/guides/${name}`);
  expect(steps.filter((step) => step.notRun).map(({ command }) => command)).toEqual(Object.keys(notRun));

  // Each port of the page is replaced, so that no command reaches a server that the test did not start.
  const ports = [[5432, postgres?.port ?? (await freePort())]];
  for (const port of [7447, 7448, 6390]) ports.push([port, await freePort()]);
  const [here, asShown] = [swapping(ports), swapping(ports.map((pair) => pair.toReversed()))];
  const { home, type } = openTerminal({ MERIDIAN_PORT: here('7447'), MERIDIAN_URL: here('ws://localhost:7447') });
  mkdirSync(join(home, 'bin'));
  symlinkSync(MAIN, join(home, 'bin/meridian'));

  const values = new Values();
  for (const { command, output, notRun: reason } of steps) {
    if (reason) {
      await notRun[command]?.(home);
      continue;
    }
    const [background, again] = [command.endsWith('&'), /# after a moment/.test(command)];
    const status = Number(/# .*exits with (\d+)$/.exec(command)?.[1] ?? 0);
    const typed = here(values.fill(command));
    const deadline = Date.now() + (background || again ? PATIENCE_MS : 0);
    let ran = await type(typed);
    while (ran.status !== status || !values[background ? 'matchSoFar' : 'match'](output, asShown(ran.output()))) {
      if (Date.now() >= deadline)
        expect.fail(`$ ${command}\n${asShown(ran.output())}[${ran.status}]\n\nThe page has:\n${output}[${status}]`);
      // A repeat starts a process, where a background command's output is only read again.
      await sleep(again ? 400 : 100);
      if (again) ran = await type(typed);
    }
  }
}
