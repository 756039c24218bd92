import { existsSync, readFileSync, rmSync } from 'node:fs';
import { appendFile, type FileHandle, open, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { lockHolder, writePrivate } from '../client/account.ts';

const stamp = z.object({
  /** Of the topic and the payload. */
  digest: z.string(),
  uid: z.string(),
  /** In Unix milliseconds. */
  received: z.number(),
  created_at: z.number(),
  /** Left out if the message was dropped as a repeat. */
  to: z.object({ channel: z.string(), kind: z.number() }).optional(),
});

/** All that an event has besides its message's topic and payload. With it, a redelivery becomes the same event. */
export type Stamp = z.output<typeof stamp>;

/** One write. A packet id with no stamp has been closed. */
const line = z.object({
  filters: z.array(z.string()),
  stamps: z.array(z.tuple([z.number(), stamp.nullable()])),
});

/** The file is written afresh once it has grown by this many bytes. */
const REWRITE_BYTES = 16 * 1024 * 1024;

function lock(path: string): void {
  const holder = lockHolder(path);
  const remedy = `Give a second one its own client_id and state_dir. If none runs, delete ${path}.`;
  if (holder) throw new Failure(EXIT.failed, `This feeder already runs as process ${holder}. ${remedy}`);
  writePrivate(path, `${process.pid}`);
}

/** What a feeder keeps on disk: a stamp for each message that the broker may send again, and what it has subscribed to. */
export class Journal {
  /** Where refused messages are kept. */
  readonly refusedPath: string;
  filters: string[] = [];
  readonly #folder: string;
  readonly #path: string;
  readonly #stamps = new Map<number, Stamp>();
  readonly #changed = new Set<number>();
  #refused = '';
  #file: FileHandle | undefined;
  #appended = 0;
  #writing: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(folder: string) {
    this.#folder = folder;
    this.#path = join(folder, 'journal.jsonl');
    this.refusedPath = join(folder, 'refused.jsonl');
    lock(join(folder, 'pid'));
    // A last line with no end was cut short, so nothing has relied on it.
    const lines = existsSync(this.#path) ? readFileSync(this.#path, 'utf8').split('\n').slice(0, -1) : [];
    try {
      for (const { filters, stamps } of lines.map((text) => line.parse(JSON.parse(text)))) {
        this.filters = filters;
        for (const [id, stamp] of stamps) this.set(id, stamp ?? undefined);
      }
    } catch {
      throw new Failure(EXIT.config, `${this.#path} is damaged. If you delete it, its messages may be stored twice.`);
    }
  }

  /** By packet id, oldest first. */
  get stamps(): ReadonlyMap<number, Stamp> {
    return this.#stamps;
  }

  set(id: number, stamp: Stamp | undefined): void {
    if (this.#stamps.get(id) !== stamp) this.#stamps.delete(id);
    if (stamp) this.#stamps.set(id, stamp);
    this.#changed.add(id);
  }

  /** Keeps a message that the relay will never take. */
  setAside(record: object): Promise<void> {
    this.#refused += `${JSON.stringify(record)}\n`;
    return this.save();
  }

  /** Resolves when every change so far is on the disk. Those that are made during one write share the next. */
  save(): Promise<void> {
    this.#next ??= this.#writing.then(async () => {
      await new Promise(setImmediate);
      this.#writing = this.#next as Promise<void>;
      this.#next = undefined;
      await this.#write();
    });
    return this.#next;
  }

  async close(): Promise<void> {
    await this.save();
    await this.#file?.close();
    rmSync(join(this.#folder, 'pid'), { force: true });
  }

  async #write(): Promise<void> {
    const file = this.#appended < REWRITE_BYTES ? this.#file : undefined;
    const stamps = file ? [...this.#changed].map((id) => [id, this.#stamps.get(id)]) : [...this.#stamps];
    const [text, refused] = [`${JSON.stringify({ filters: this.filters, stamps })}\n`, this.#refused];
    this.#changed.clear();
    this.#refused = '';
    const durably = { mode: 0o600, flush: true };
    if (refused) await appendFile(this.refusedPath, refused, durably);
    if (file) {
      this.#appended += text.length;
      await file.appendFile(text);
      await file.datasync();
    } else {
      await this.#file?.close();
      await writeFile(`${this.#path}.new`, text, durably);
      await rename(`${this.#path}.new`, this.#path);
      [this.#file, this.#appended] = [await open(this.#path, 'a'), 0];
    }
    if (file && !refused) return;
    // A new name lasts only once its folder has been synced.
    const folder = await open(this.#folder);
    await folder.sync().finally(() => folder.close());
  }
}
