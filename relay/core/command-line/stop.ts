import type { Logger } from 'pino';
import { EXIT, STOP_SIGNALS } from '../../../schema/failure.ts';
import { loggable } from '../../runtime/log.ts';

export type Stopped = Promise<NodeJS.Signals>;

/** A bug may have broken the way out too. */
const LAST_WORDS_MS = 20_000;
/** After the period for closing connections. Deployments allow 15 s. */
const STOP_MS = 14_000;

/** Resolves when the process should stop: on a signal, or as on Ctrl-C after an error that nothing handled. */
export function stopSignal(log: Logger, drainSeconds: number): Stopped {
  // The listeners stay, since npm and the terminal may each pass on the same Ctrl-C.
  return new Promise((resolve) => {
    const giveUp = (): never => {
      log.warn('Stopping without waiting any longer for work that does not end.');
      process.exit();
    };
    for (const signal of STOP_SIGNALS) {
      process.on(signal, () => {
        setTimeout(giveUp, drainSeconds * 1000 + STOP_MS).unref();
        resolve(signal);
      });
    }
    // Node brings unhandled rejections here too. Its own report would print a Postgres error whole, row and all.
    process.on('uncaughtException', (error, origin) => {
      const { code, message, stack } = loggable(error);
      log.fatal({ origin, code, stack }, `Stopping after an unexpected error: ${message}`);
      process.exitCode = EXIT.tryLater;
      setTimeout(() => process.exit(), LAST_WORDS_MS).unref();
      resolve('SIGINT');
    });
  });
}
