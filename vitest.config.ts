import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { reusedForks } from './relay/test/support/pool.ts';

/** A fresh clone has no record of times, so vitest starts the biggest files first. These are small, and take long. */
const LONG = /(faults|package|moving|reading|guides|helm|workflow-cluster|properties\/a\w+)\.test\.ts$/;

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
    // Tests spend much of their time waiting, so there are two for each core.
    maxWorkers: Math.min(2 * availableParallelism(), 8),
    sequence: { sequencer: LongFirst },
    experimental: { fsModuleCache: true },
    // These end a test that hangs. On a busy machine, a sound one takes many times its usual time.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 15_000 } },
  },
});
