import type { Logger } from 'pino';
import type { Consumer } from '../../../schema/consumer.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import type { Verifier } from '../../../subsystems/verify/index.ts';
import type { JobQueue } from '../jobs/queue.ts';
import type { ErrorReporter } from '../metrics/error-reporter.ts';
import type { Settings } from '../settings.ts';
import type { ConsumerThrottle } from './throttle.ts';

/** The process that runs consumers: a pod, or `meridian serve --only`. */
export interface ConsumerHost {
  readonly settings: Settings;
  readonly log: Logger;
  readonly errors: ErrorReporter;
  readonly store: Store;
  readonly verifier: Verifier;
  readonly throttle: ConsumerThrottle;
  /** Only a pod runs jobs. */
  readonly jobs?: JobQueue;
}

/** Background work that the operator places by name, as a consumer is placed, but that does not follow the log. */
export interface Worker {
  readonly name: string;
  run(host: ConsumerHost, stopping: AbortSignal): Promise<void>;
}

export interface ConsumerSlots {
  readonly name: string;
  consumers?(settings: Settings): Consumer[];
  readonly workers?: readonly Worker[];
}

export type Chosen = ReturnType<typeof chooseConsumers>;

export function consumerNames(features: readonly ConsumerSlots[], settings: Settings): string[] {
  return chooseConsumers(features, settings, undefined).consumers.map(({ name }) => name);
}

/** No list means all of them, and a list of only `-NAME`s means all but those. */
function isChosen(name: string, names: readonly string[] | undefined): boolean {
  const rest = !names || (names.length > 0 && names.every((each) => each.startsWith('-')));
  return (rest || names.includes(name)) && !names?.includes(`-${name}`);
}

/** The ones that a list chooses. */
export function chooseConsumers(
  features: readonly ConsumerSlots[],
  settings: Settings,
  names: readonly string[] | undefined,
) {
  const consumers = features.flatMap((feature) => feature.consumers?.(settings) ?? []);
  const workers = features.flatMap((feature) => feature.workers ?? []);
  const known = [...consumers, ...workers].map(({ name }) => name);
  const unknown = names?.find((name) => !known.includes(name.replace(/^-/, '')));
  if (unknown !== undefined) {
    const status = names === settings.consumers ? EXIT.config : EXIT.usage;
    throw new Failure(status, `There is no consumer named ${JSON.stringify(unknown)}. There are: ${known.join(', ')}.`);
  }
  const chosen = ({ name }: Consumer | Worker): boolean => isChosen(name, names);
  return { consumers: consumers.filter(chosen), workers: workers.filter(chosen) };
}
