import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { realpath, rename, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { EXIT, Failure, STOP_SIGNALS } from '../../../schema/failure.ts';

/** Makes the export, and hands its lines to `write`. */
export type Producer<Chunk = string> = (write: (lines: AsyncIterable<Chunk>) => Promise<void>) => Promise<void>;

export const keptEarlier = (path: string, written: string): string =>
  `${path} is kept, since it may hold what is missing now. The new file is ${written}.`;

function cannotWrite(target: string, cause: unknown, what = 'export'): Failure {
  return new Failure(EXIT.failed, `The ${what} could not be written to ${target} (${(cause as Error).message}).`, {
    cause,
  });
}

/**
 * The last line's closing brace is held back until more follows or the export is whole. So whatever ends the process,
 * even kill -9, the output stops within a line, which no reader of JSON accepts.
 */
export async function writeToStdout(produce: Producer): Promise<void> {
  const { stdout } = process;
  // Each write's callback gets the same error.
  stdout.on('error', () => {});
  const write = (text: string): Promise<void> =>
    new Promise((resolve, reject) => {
      stdout.write(text, (error) => (error ? reject(cannotWrite('standard output', error)) : resolve()));
    });
  let held = '';
  try {
    await produce(async (lines) => {
      for await (const text of lines) {
        await write(held + text.slice(0, -2));
        held = text.slice(-2);
      }
    });
  } catch (error) {
    if (held || !stdout.isTTY) stdout.write('THE EXPORT IS INCOMPLETE\n');
    throw error;
  }
  if (held) await write(held);
}

/**
 * Writes under a temporary name beside `path`, which it replaces only when the export is whole and on the disk. What
 * `lacks` something replaces no earlier file, which may have the only copy of it. Returns the name that it wrote.
 */
export async function writeToFile(
  path: string,
  produce: Producer<string | Uint8Array>,
  lacks: () => boolean,
  what: 'export' | 'backup' = 'export',
): Promise<string> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) {
    const otherwise = what === 'export' ? ', or none to write to standard output' : '';
    throw new Failure(EXIT.failed, `${path} is not a regular file. Name a file${otherwise}.`);
  }
  const target = existing ? await realpath(path) : path;
  const temporary = `${target}.${randomBytes(4).toString('hex')}.partial`;
  const aside = (): string | undefined => (existing && lacks() ? `${target}.incomplete` : undefined);
  const stop = new AbortController();
  const { signal } = stop;
  const abort = (): void => stop.abort();
  for (const name of STOP_SIGNALS) process.on(name, abort);
  try {
    await produce(async (lines) => {
      // It holds private messages, so it is for its owner alone.
      const file = createWriteStream(temporary, { flags: 'wx', mode: 0o600, flush: true });
      const closed = new Promise<void>((resolve) => file.on('close', resolve));
      const written =
        what === 'export' && path.endsWith('.gz')
          ? pipeline(lines, createGzip(), file, { signal })
          : pipeline(lines, file, { signal });
      await written.finally(() => closed);
      await rename(temporary, aside() ?? target);
    });
    return aside() ?? path;
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    if (signal.aborted) throw new Failure(EXIT.failed, `The ${what} was stopped, and ${path} was not written.`);
    const { syscall = '', code } = error as NodeJS.ErrnoException;
    // The database's socket fails in `write` too.
    const ofFile = /^(open|write|fsync|close|rename)$/.test(syscall) && code !== 'EPIPE' && code !== 'ECONNRESET';
    throw ofFile ? cannotWrite(path, error, what) : error;
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, abort);
  }
}
