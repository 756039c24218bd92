import { ForksPoolWorker, type PoolRunnerInitializer } from 'vitest/node';

/** What runner.ts sends after a file that has left something behind in its process. */
export interface Leftovers {
  leftovers: string[];
}

const NAME = 'reused-forks';

class Worker extends ForksPoolWorker {
  override readonly name = NAME;
  #clean = true;

  override async start(): Promise<void> {
    await super.start();
    this.on('message', (message: Partial<Leftovers>) => {
      if (message.leftovers) this.#clean = false;
    });
  }

  canReuse(): boolean {
    return this.#clean;
  }
}

/** A process goes on to the next file with its libraries loaded and compiled, unless the last file left something in it. */
export const reusedForks: PoolRunnerInitializer = { name: NAME, createPoolWorker: (options) => new Worker(options) };
