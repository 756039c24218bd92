import { createRequire } from 'node:module';
import { Piscina } from 'piscina';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';
import type { Engine } from '../../schema/signatures/claim.ts';
import { createBatchEngine, loadKernel } from './batch.ts';
import { judge } from './judge.ts';
import type { SignTask, WorkerSettings } from './worker.ts';

export { createBatchSigner } from './batch-signer.ts';
export { Verdict } from './judge.ts';
export { generateSecretKey, publicKeyOf } from './keys.ts';

/** Work that was in a crashed thread is rejected, and a new thread takes its place. The caller bounds what it queues. */
export type Verifier = ReturnType<typeof createVerifier>;

type Run = <Result>(name: 'verify' | 'sign', task: string | SignTask) => Promise<Result>;

/** Bounds the text that a thread holds at once. It is several thousand ordinary events. */
const TASK_CHARACTERS = 2 ** 21;

const IDLE_MS = 60_000;

export const MOST_AT_ONCE = 24;
const LONGEST_AT_ONCE = 8192;

async function verifyInTasks(run: Run, texts: readonly string[]): Promise<Uint8Array> {
  const verdicts = new Uint8Array(texts.length);
  const tasks: Promise<void>[] = [];
  for (let to = 0; to < texts.length; ) {
    const from = to;
    for (let size = 0; to < texts.length && size < TASK_CHARACTERS; to++) size += texts[to].length;
    // One string crosses to a thread as one copy, where a list is cloned item by item.
    const task = run<Uint8Array>('verify', texts.slice(from, to).join('\n'));
    tasks.push(task.then((part) => verdicts.set(part, from)));
  }
  await Promise.all(tasks);
  return verdicts;
}

export function createVerifier(options: WorkerSettings & { threads: number }) {
  const { threads } = options;
  const pool = new Piscina({
    filename: createRequire(import.meta.url).resolve('#verify/worker.js'),
    workerData: { engine: options.engine } satisfies WorkerSettings,
    // The others start when batches wait for them.
    minThreads: 1,
    idleTimeout: IDLE_MS,
    maxThreads: threads,
    // Where cores are short, a flood's signatures wait for the socket thread and Postgres, which everyone shares.
    niceIncrement: 5,
    recordTiming: false,
    stricterFIFO: true,
    // Room for a few batches, so that a batch is garbage before it is collected. More would only add to the memory.
    resourceLimits: { maxYoungGenerationSizeMb: 24 },
  });
  let own: Engine | undefined;
  let closing: Promise<void> | undefined;
  // piscina would start new threads for work that arrives after it has closed.
  const run: Run = (name, task) =>
    closing ? Promise.reject(new Error('the verifier is closed')) : pool.run(task, { name });
  return {
    threads,
    /** One `Verdict` for each text, in order. A text is what `serializeEvent` gives for an event of checked shape. */
    verify: (texts: readonly string[]) => verifyInTasks(run, texts),
    /** Whether checking this text on the calling thread costs no more than handing it over. */
    isQuick: (text: string) => options.engine === 'batch' && text.length <= LONGEST_AT_ONCE,
    /** `verify` on the calling thread, for up to `MOST_AT_ONCE` quick texts. */
    verifyNow: (texts: readonly string[]) => {
      own ??= createBatchEngine(loadKernel());
      return judge(own, texts);
    },
    sign: (template: EventTemplate, secretKey: Uint8Array) => run<NostrEvent>('sign', { template, secretKey }),
    /** Finishes the work that was already asked for, then ends the threads. */
    close: () => {
      closing ??= pool.close();
      return closing;
    },
  };
}
