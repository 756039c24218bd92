import type { Logger } from 'pino';

/** Node would print them as plain text among the JSON. */
export function logWarnings(log: Logger): void {
  process.removeAllListeners('warning').on('warning', ({ message }: Error) => log.warn(message));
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
