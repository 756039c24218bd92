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

/** Node would print them as plain text among the JSON. */
export function logWarnings(log: Logger): void {
  process.removeAllListeners('warning').on('warning', ({ message }: Error) => log.warn(message));
}

/** For what is said whatever the log level, such as the port. A terminal gets it as plain text. */
export function tell(level: 'info' | 'error', text: string): void {
  if (process.stdout.isTTY) console.log(text);
  else createLog(level)[level](text);
}

/** What may be logged of an error. The rest of one from Postgres may quote a row. */
export function loggable(error: unknown): Pick<NodeJS.ErrnoException, 'code' | 'message' | 'stack'> {
  const { code, name, message, stack } = error as NodeJS.ErrnoException;
  // Parsers quote what they could not read. Postgres's do so in SQLSTATE class 22.
  const quotes = name === 'SyntaxError' || /^22\w{3}$/.test(code ?? '');
  const text = quotes ? message.replace(/["'].*["']/s, '…') : message;
  return { code, message: text, stack: stack?.replace(message, () => text) };
}

export function logError(log: Logger, error: unknown): void {
  const { code, message, stack } = loggable(error);
  log.error({ code, stack: code ? undefined : stack }, message);
}
