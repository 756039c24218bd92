import type { Consumer } from '../../../schema/consumer.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { auditConsumer } from '../../../subsystems/audit/index.ts';
import { pushConsumer } from '../../../subsystems/push/index.ts';
import { searchIndexer } from '../../../subsystems/search/index.ts';
import { enqueue } from '../../../subsystems/store/index.ts';
import { ARCHIVE } from '../../features/archive/upkeep.ts';
import { workflowConsumer } from '../../features/workflows/consumer.ts';
import type { Settings } from '../settings.ts';

/** Every consumer that follows the log. */
export function consumersOf(settings: Settings): Consumer[] {
  return [auditConsumer(settings.auditSeconds), searchIndexer, workflowConsumer(), pushConsumer(enqueue)];
}

export function consumerNames(settings: Settings): string[] {
  return consumersOf(settings).map(({ name }) => name);
}

/** No list means all of them, and a list of only `-NAME`s means all but those. */
export function isChosen(name: string, names: readonly string[] | undefined): boolean {
  const rest = !names || (names.length > 0 && names.every((each) => each.startsWith('-')));
  return (rest || names.includes(name)) && !names?.includes(`-${name}`);
}

/** The ones that a list chooses. */
export function chooseConsumers(settings: Settings, names: readonly string[] | undefined): Consumer[] {
  const known = [...consumerNames(settings), ARCHIVE];
  const unknown = names?.find((name) => !known.includes(name.replace(/^-/, '')));
  if (unknown !== undefined) {
    const status = names === settings.consumers ? EXIT.config : EXIT.usage;
    throw new Failure(status, `There is no consumer named ${JSON.stringify(unknown)}. There are: ${known.join(', ')}.`);
  }
  return consumersOf(settings).filter(({ name }) => isChosen(name, names));
}
