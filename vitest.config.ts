import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { reusedForks } from './relay/test/support/pool.ts';

/** A fresh clone has no record of times, so vitest starts the biggest files first. These are small, and take long. */
const LONG = /(faults|package|moving|workflow-cluster|properties\/access)\.test\.ts$/;

class LongFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONG.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['{relay,schema,subsystems,perf,scripts}/**/*.test.ts'],
    globalSetup: 'relay/test/support/global-setup.ts',
    isolate: false,
    pool: reusedForks,
    runner: 'relay/test/support/runner.ts',
    // Tests spend much of their time waiting, so there is one more than there are cores.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    sequence: { sequencer: LongFirst },
    experimental: { fsModuleCache: true },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 15_000 } },
  },
});
