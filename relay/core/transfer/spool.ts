import type { FileHandle } from 'node:fs/promises';
import { openUnnamed } from '../../../schema/files.ts';
import type { Signed } from './committer.ts';
import { readLines } from './lines.ts';

export interface Waiting {
  readonly number: number;
  readonly found: Signed;
}

/** Verified events that wait on disk for the end of an import. */
export class Spool {
  #file: FileHandle | undefined;

  async add(entries: readonly Waiting[]): Promise<void> {
    if (entries.length === 0) return;
    this.#file ??= await openUnnamed('import');
    const lines = entries.map(
      ({ number, found: { event: _, json, ...notes } }) => `${JSON.stringify([number, notes])}\t${json}\n`,
    );
    await this.#file.appendFile(lines.join(''));
  }

  async *batches(): AsyncGenerator<Waiting[]> {
    if (!this.#file) return;
    const stream = this.#file.createReadStream({ start: 0, highWaterMark: 1024 * 1024 });
    for await (const lines of readLines(stream, Number.POSITIVE_INFINITY)) {
      yield lines.map(({ bytes, broken }) => {
        if (broken) throw new Error(broken);
        const [head, json] = bytes.toString().split('\t');
        const [number, notes] = JSON.parse(head);
        return { number, found: { ...notes, event: JSON.parse(json), json } };
      });
    }
  }

  async close(): Promise<void> {
    await this.#file?.close();
  }
}
