// What `meridian doctor` reports.

import { Failure } from '../../../schema/failure.ts';
import type { Sql } from '../../../schema/sql.ts';
import type { Settings } from '../../runtime/settings.ts';

export interface Verdict {
  readonly status: 'pass' | 'warn' | 'fail';
  readonly detail: string;
  /** Whatever does not pass has one. */
  readonly remedy?: string;
}

export interface Finding extends Verdict {
  readonly check: string;
  /** If it is not of the first database. */
  readonly shard?: string;
}

/** A check gives a verdict for each thing that is wrong, or one that passes. */
export type Check = () => Verdict | Verdict[] | Promise<Verdict | Verdict[]>;

export interface DoctorSlots {
  /** Its own checks for `meridian doctor`, each made with `run`. */
  doctor?(settings: Settings): Promise<Finding[]>;
  /** What keeps failing in its background work on one database, for the check of the consumers. */
  failing?(sql: Sql): Promise<Verdict[]>;
  /** What these settings need for it and this machine lacks, for the check of the settings. */
  unmet?(settings: Settings): Verdict | undefined;
}

const MOST_NAMED = 5;

export const pass = (detail: string): Verdict => ({ status: 'pass', detail });
export const warn = (detail: string, remedy: string): Verdict => ({ status: 'warn', detail, remedy });
export const fail = (detail: string, remedy: string): Verdict => ({ status: 'fail', detail, remedy });

/** The problems that are there, or else a pass with `detail`. */
export function problemsOr(detail: string, ...problems: (Verdict | false | undefined)[]): Verdict[] {
  const found = problems.filter((problem) => !!problem);
  return found.length > 0 ? found : [pass(detail)];
}

export function some(names: readonly string[]): string {
  const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return names.slice(0, MOST_NAMED).join(', ') + rest;
}

/** An error that gathers several, as from a host with two addresses, has a code and no message. */
function causeOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return (message || code || 'unknown').trim().replace(/\.$/, '');
}

/** A `Failure` states its cause, and then its remedy. */
export function verdictOf(error: unknown, remedy: string): Verdict {
  const [, detail, own] = (error instanceof Failure && /^(.+?\.)\s(.+)$/s.exec(error.message)) || [];
  return detail ? fail(detail, own) : fail(`${causeOf(error)}.`, remedy);
}

/** Never rejects: one check's error is its own failure, with `remedy`, and the others still run. */
export async function run(check: string, work: Check, remedy: string): Promise<Finding[]> {
  try {
    return [await work()].flat().map((verdict) => ({ check, ...verdict }));
  } catch (error) {
    return [{ check, ...verdictOf(error, remedy) }];
  }
}

export const hasFailed = (findings: readonly Verdict[]): boolean => findings.some(({ status }) => status === 'fail');

/** What could not be looked at never passes. */
export function notChecked(checks: readonly string[], because: string): Finding[] {
  return checks.map((check) => ({ check, ...warn('Not checked.', `Put "${because}" right, and run this again.`) }));
}
