import { type RunnerTask, type RunnerTestSuite, TestRunner } from 'vitest';
import { MissingTool } from './tools.ts';

/** Whatever else failed there, such as a hook that stops what never started, followed from the missing tool. */
function skipIfToolIsMissing(task: RunnerTask): void {
  const missing = task.result?.errors?.find(({ name }) => name === MissingTool.name);
  if (!missing) return;
  task.mode = 'skip';
  task.result = { ...task.result, state: 'skip', errors: undefined, note: missing.message };
}

/** Leaves out a test that needs a missing tool, or all those whose `beforeAll` does. */
export default class Runner extends TestRunner {
  override onAfterRunTask(test: RunnerTask): void {
    skipIfToolIsMissing(test);
    super.onAfterRunTask(test);
  }

  override onAfterRunSuite(suite: RunnerTestSuite): Promise<void> {
    skipIfToolIsMissing(suite);
    return super.onAfterRunSuite(suite);
  }
}
