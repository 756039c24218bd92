import { setTimeout as sleep } from 'node:timers/promises';
import { type RunnerTask, type RunnerTestFile, type RunnerTestSuite, TestRunner, vi } from 'vitest';
import type { Leftovers } from './pool.ts';
import { MissingTool } from './tools.ts';

/** The tests of client libraries replace it. */
const WEBSOCKET = globalThis.WebSocket;

/** Whatever else failed there, such as a hook that stops what never started, followed from the missing tool. */
function skipIfToolIsMissing(task: RunnerTask): void {
  const missing = task.result?.errors?.find(({ name }) => name === MissingTool.name);
  if (!missing) return;
  task.mode = 'skip';
  task.result = { ...task.result, state: 'skip', errors: undefined, note: missing.message };
}

/** Child processes and TCP sockets. Unix sockets are the superusers' clients, which close by themselves. */
const running = (): string[] => process.getActiveResourcesInfo().filter((type) => /^(Process|TCP)/.test(type));

/**
 * Leaves out a test that needs a missing tool, or all those whose `beforeAll` does. Gives each file new copies of this
 * project's modules, and tells pool.ts when the next file needs a new process too.
 */
export default class Runner extends TestRunner {
  override async onAfterRunFiles(files: RunnerTestFile[] = []): Promise<void> {
    super.onAfterRunFiles();
    vi.resetModules();
    vi.useRealTimers();
    // A handle is listed for a moment after it is closed.
    if (running().length > 0) await sleep(50);
    const leftovers = [
      ...running(),
      ...files.filter(({ result }) => result?.state === 'fail').map(() => 'a failure'),
      ...(globalThis.WebSocket === WEBSOCKET ? [] : ['WebSocket']),
    ];
    if (leftovers.length > 0) process.send?.({ leftovers } satisfies Leftovers);
  }

  override onAfterRunTask(test: RunnerTask): void {
    skipIfToolIsMissing(test);
    super.onAfterRunTask(test);
  }

  override onAfterRunSuite(suite: RunnerTestSuite): Promise<void> {
    skipIfToolIsMissing(suite);
    return super.onAfterRunSuite(suite);
  }
}
