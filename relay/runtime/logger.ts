// Pino is large, so a command loads this file with `import()` once it has something to log.
import cluster from 'node:cluster';
import { type DestinationStream, type LevelWithSilent, type Logger, pino, stdTimeFunctions } from 'pino';

/** JSON lines, by default on standard output. Nothing that a client sent or an operator keeps secret may be passed to it. */
export function createLog(level: LevelWithSilent, stream?: DestinationStream): Logger {
  return pino(
    {
      level,
      base: cluster.isWorker ? { pid: process.pid } : undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label: string): object => ({ level: label }) },
    },
    stream,
  );
}

/** For what is said whatever the log level, such as the port. A terminal gets it as plain text. */
export function tell(level: 'info' | 'error', text: string): void {
  if (process.stdout.isTTY) console.log(text);
  else createLog(level)[level](text);
}
