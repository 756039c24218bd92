import { judge, needleOf } from './conditions.ts';
import type { Fields, Reading } from './definition.ts';
import { readDefinition } from './read.ts';
import type { Verdict } from './verdicts.ts';

export interface ConditionBatch {
  readonly conditions: readonly string[];
  readonly subjects: readonly Fields[];
}

/** For one subject, the conditions that did not come to false, by their indexes in the list. */
export type Findings = [index: number, verdict: Verdict][];

/** After this long a task gives the thread to the next, which may be another community's. */
const TURN_MS = 30;

export function read({ source, channel, checked }: { source: string; channel?: string; checked?: boolean }): Reading {
  try {
    return readDefinition(source, channel, checked);
  } catch (error) {
    if (error instanceof RangeError) return { problems: [{ line: 1, cause: 'it is nested too deep' }] };
    throw error;
  }
}

/** The findings for the first subject, and for as many more as there is time for. */
export function evaluateConditions({ conditions, subjects }: ConditionBatch): Findings[] {
  const end = performance.now() + TURN_MS;
  const needles = conditions.map(needleOf);
  const all: Findings[] = [];
  for (const subject of subjects) {
    const text = String(subject.trigger_text);
    const indexes: number[] = [];
    for (let i = 0; i < needles.length; i++) if (text.includes(needles[i])) indexes.push(i);
    const verdicts = judge(
      indexes.map((i) => conditions[i]),
      subject,
    );
    all.push(verdicts.flatMap((verdict, i): Findings => (verdict === false ? [] : [[indexes[i], verdict]])));
    if (performance.now() > end) break;
  }
  return all;
}
