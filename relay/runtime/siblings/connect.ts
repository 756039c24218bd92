import type { Logger } from 'pino';
import { Bus, type OpenWire, RedisConnections } from '../../../subsystems/bus/index.ts';
import { RedisStateServer, SharedState, type StateConnection } from '../../../subsystems/state/index.ts';
import type { Settings } from '../settings.ts';
import { connectSupervisor } from './client.ts';

/** What a pod shares with the others. A single pod has neither. */
export interface Siblings {
  readonly bus?: Bus;
  readonly shared?: SharedState;
}

export function connectSiblings({ redisUrl }: Settings, supervised: boolean, log: Logger): Siblings {
  const over = (openWire: OpenWire, state: StateConnection): Siblings => ({
    bus: new Bus(openWire, (error) => {
      if (error) log.warn(`The bus is down (${error.message}). Stored events reach other pods through the database.`);
      else log.info('The bus is up.');
    }),
    shared: new SharedState(state),
  });
  if (redisUrl) return over((...args) => new RedisConnections(redisUrl, ...args), new RedisStateServer(redisUrl));
  if (!supervised) return {};
  const { openWire, state } = connectSupervisor();
  return over(openWire, state);
}
