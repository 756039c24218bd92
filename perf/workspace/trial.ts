import { alternate, type Plan, type Side } from '../harness/measure.ts';
import { disturbances, type Figure, figureOf, type Profile, ratioOf } from '../harness/result.ts';
import { profileOf } from '../harness/suite.ts';
import { figureRow, number, row } from '../harness/text.ts';
import type { Workspace } from '../load/community.ts';
import { judge, type Spread, type Verdict } from '../load/statistics.ts';
import type { Traffic } from '../load/traffic.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import type { Relay } from '../relays/relay.ts';
import type { Workload } from '../workloads/workload.ts';

/** Three communities of one relay, and how long to measure. */
export interface Stage extends Pick<Plan, 'rounds' | 'seconds'> {
  workspace: Workspace;
  /** A workspace that only the readers of many channels use. */
  library: Workspace;
  open: Relay;
  /** For a trial that makes communities of its own. */
  own: OwnRelay;
  /** The size of each community's data set. */
  events: number;
}

export interface Contender extends Side {
  name: string;
  /** The workspace's, if not given. */
  traffic?: Pick<Traffic, 'profile'>;
  /** The stored events that it reads from. */
  held?: number;
}

/** A measurement with a bound. */
export interface Trial extends Pick<Workload, 'name' | 'unit' | 'operation' | 'better'> {
  /** The worst allowed: as a multiple of the second contender's figure for the first, or for each one's own figure. */
  bound: { ratio: number } | { figure: number };
  contenders(stage: Stage): Contender[];
}

export interface Finding extends Pick<Trial, 'name' | 'unit' | 'operation' | 'better' | 'bound'> {
  figures: (Figure & { profile: Profile })[];
  /** The first figure over the second, with the least and most that a pair of rounds gave. */
  ratio?: Spread;
  verdict: Verdict;
  doubts: string[];
}

export async function runTrial({ contenders: contendersOf, ...trial }: Trial, stage: Stage): Promise<Finding> {
  const { bound, better } = trial;
  const contenders = contendersOf(stage);
  const sides = contenders.map(({ name, relay, prepare }) => ({ relay: { ...relay, name }, prepare }));
  const schedule = { ...stage, schedule: 'timed', oneRelay: true } as const;
  const measurement = await alternate(sides, schedule);
  const figures = contenders.map(({ relay, traffic = stage.workspace, held = 0 }, turn) => ({
    ...figureOf(schedule, measurement.series[turn]),
    profile: profileOf({ relays: [relay], traffic }, held),
  }));
  const ratio = 'ratio' in bound ? ratioOf({ better: 'higher' }, figures[0], figures[1]) : undefined;
  const verdicts =
    'ratio' in bound
      ? [ratio ? judge(ratio, bound.ratio, better) : 'unclear']
      : figures.map((figure) => judge(figure, bound.figure, better));
  const worst = (['missed', 'unclear'] as const).find((verdict) => verdicts.includes(verdict)) ?? 'met';
  const doubts = disturbances(schedule, measurement);
  // Noise can only lengthen a time, so one that is under its bound anyway has met it.
  const verdict = doubts.length === 0 || ('figure' in bound && worst === 'met') ? worst : 'unclear';
  if (worst === 'unclear') doubts.push('too noisy to tell: rounds fell on both sides of the bound');
  return { ...trial, figures, ratio, verdict, doubts };
}

export function findingText({
  name,
  unit,
  operation,
  better,
  bound,
  figures,
  ratio,
  verdict,
  doubts,
}: Finding): string {
  const side = better === 'higher' ? 'at least' : 'at most';
  const goal = 'ratio' in bound ? `${side} ${bound.ratio}×: ${verdict}` : `${side} ${bound.figure} ${unit}: ${verdict}`;
  const profiles = figures.map(
    ({ profile }) =>
      `[${profile.class}; authentication: ${profile.authentication}; ${profile.stored ? 'stored' : 'not stored'}${profile.eventsStored > 0 ? `; ${number(profile.eventsStored)} events to read from` : ''}]`,
  );
  return [
    `${name}, ${unit} ${[...new Set(profiles)].join(' against ')}`,
    ...figures.map((figure) => figureRow(figure, operation)),
    ratio ? row('ratio', `${number(ratio.value)}×`, ratio, [goal]) : `  ${goal}`,
    ...doubts.map((doubt) => `  ! ${doubt}`),
  ].join('\n');
}
