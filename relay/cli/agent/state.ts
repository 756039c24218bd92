import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { z } from 'zod';
import { unlessThrown } from '../../../schema/errors.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { lockHolder, writePrivate } from '../client/account.ts';

const schema = z.object({
  /** Every message up to this number has been dealt with. */
  cursor: z.number(),
  /** A message that is dated earlier starts no turn. */
  since: z.number().default(0),
  /** By the numbers of later messages. */
  turns: z.record(z.string(), z.enum(['begun', 'done'])).default({}),
  /** How many turns in a row programs have started, by author and by thread, and the date of the last. */
  streaks: z.record(z.string(), z.object({ count: z.number(), at: z.number() })).default({}),
  turnCount: z.number().default(0),
});

export type State = z.output<typeof schema>;

const LAZY_MS = 1000;

/** What an agent remembers across runs. It only saves work: the relay has the answers, and is asked before one is repeated. */
export class StateFile {
  readonly value: State;
  readonly #path: string;
  #timer: NodeJS.Timeout | undefined;

  constructor(path: string, first: z.input<typeof schema>) {
    const lock = `${path}.pid`;
    const other = lockHolder(lock);
    if (other)
      throw new Failure(EXIT.failed, `This agent already runs as process ${other}. If it does not, delete ${lock}.`);
    const value = unlessThrown(() => schema.parse(existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : first));
    if (!value)
      throw new Failure(EXIT.config, `${path} is damaged. Delete it, and the agent finds its place from the relay.`);
    this.value = value;
    this.#path = path;
    writePrivate(lock, `${process.pid}`);
    this.save();
  }

  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { turns, cursor } = this.value;
    for (const seq of Object.keys(turns)) if (Number(seq) <= cursor) delete turns[seq];
    writePrivate(`${this.#path}.new`, JSON.stringify(this.value));
    renameSync(`${this.#path}.new`, this.#path);
  }

  saveSoon(): void {
    this.#timer ??= setTimeout(() => this.save(), LAZY_MS).unref();
  }

  close(): void {
    this.save();
    rmSync(`${this.#path}.pid`, { force: true });
  }
}
