import { createRequire } from 'node:module';
import type { Piscina } from 'piscina';
import { type Fields, LONGEST_SOURCE, type Reading, StepFailure } from './definition.ts';
import type { ConditionBatch, Findings } from './worker.ts';

let pool: Piscina | undefined;

/** Users' YAML and conditions run in a thread of their own, so no socket waits for them. It starts on first use. */
async function run<Result>(name: keyof typeof import('./worker.ts'), task: object): Promise<Result> {
  const { Piscina } = await import('piscina');
  pool ??= new Piscina({
    filename: createRequire(import.meta.url).resolve('#workflow/worker.js'),
    minThreads: 1,
    maxThreads: 1,
    maxQueue: 1024,
    recordTiming: false,
    stricterFIFO: true,
  });
  return pool.run(task, { name });
}

export async function readDefinition(source: string, channel?: string, checked = true): Promise<Reading> {
  if (source.length <= LONGEST_SOURCE) return run('read', { source, channel, checked });
  return { problems: [{ line: 1, cause: `a definition may be ${LONGEST_SOURCE} characters long` }] };
}

/** Judges the first subject, and as many more as fit in one turn. */
export function evaluateConditions(batch: ConditionBatch): Promise<Findings[]> {
  return run('evaluateConditions', batch);
}

export async function holds(condition: string, fields: Fields): Promise<boolean> {
  const [[finding]] = await evaluateConditions({ conditions: [condition], subjects: [fields] });
  if (typeof finding?.[1] === 'string') throw new StepFailure(`its condition failed: ${finding[1]}`);
  return finding !== undefined;
}
