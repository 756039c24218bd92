import type { Spread } from '../load/statistics.ts';
import { type Figure, GOAL_EVENTS, type Goal, type Result } from './result.ts';

export function number(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

function range({ low, high }: Spread): string {
  return low === high ? '' : `(${number(low)} to ${number(high)})`;
}

function goalText(name: string, { bar, absolute, verdict }: Goal): string {
  return `${name} ${bar}${absolute ? '' : '×'} ${verdict ?? 'needs --against'}`;
}

export function row(label: string, value: string, spread: Spread, remarks: (string | false)[]): string {
  return `  ${label.padEnd(20)} ${value.padStart(10)} ${range(spread).padEnd(25)} ${remarks.filter(Boolean).join(', ')}`;
}

function cpuText(total: number, operation: string, { cpuParts }: Figure): string {
  const parts = Object.entries(cpuParts ?? {}).filter(([, part]) => part >= total / 200);
  return `${number(total)} µs CPU/${operation} (${parts.map(([name, part]) => `${name} ${number(part)}`).join(', ')})`;
}

export function figureRow(figure: Figure, operation: string): string {
  const { relay, value, cpuMicroseconds, catchUpSeconds, restingMb, flood, checked } = figure;
  return row(relay, number(value), figure, [
    cpuMicroseconds === undefined ? 'CPU unknown' : cpuText(cpuMicroseconds, operation, figure),
    catchUpSeconds >= 0.5 && `${number(catchUpSeconds)} s to catch up`,
    restingMb !== undefined && `${number(restingMb)} MB resident at rest, apart from its child processes`,
    flood !== undefined && `flooded at ${number(flood)} events/s`,
    checked > 0 && `${checked} samples right`,
  ]);
}

export function resultText(result: Result): string {
  const { workload, unit, operation, figures, ratio, floor, target, compared, doubts, profile } = result;
  const goals = floor && target ? [goalText('Floor', floor), goalText('Target', target)] : ['no goal'];
  return [
    `${workload}, ${unit} [${profile.class}; authentication: ${profile.authentication}; ` +
      `${profile.stored ? 'stored' : 'not stored'}; ${profile.eventsStored.toLocaleString('en-US')} events held]`,
    ...figures.map((figure) => figureRow(figure, operation)),
    ratio
      ? row('times better', `${number(ratio.value)}×`, ratio, [
          ...goals,
          compared > 0 && `${compared} answers the same`,
        ])
      : `  ${goals.join(', ')}`,
    ...doubts.map((doubt) => `  ! ${doubt}`),
  ].join('\n');
}

/** The part of the profile that all of a run's figures share, and the tally. */
export function closingText(results: Result[]): string {
  const { hardware, transport, command } = results[0].profile;
  const tally = (goal: 'floor' | 'target'): string =>
    (['met', 'missed', 'unclear'] as const)
      .map((verdict) => [verdict, results.filter((result) => result[goal]?.verdict === verdict)] as const)
      .filter(([, found]) => found.length > 0)
      .map(([verdict, found]) => `${verdict}: ${found.map((result) => result.workload).join(' ')}`)
      .join('; ') || 'none judged';
  return [
    `hardware   ${hardware}`,
    `transport  ${transport}`,
    `command    ${command}`,
    `Floors     ${tally('floor')}`,
    `Targets    ${tally('target')}`,
    `Floors and Targets are set against strfry with ${GOAL_EVENTS.toLocaleString('en-US')} events stored.`,
  ].join('\n');
}
