export {
  BLANK_OUTPUTS,
  BLANK_TRIGGER,
  type Definition,
  type Fields,
  flatten,
  JSON_FIELDS,
  type Problem,
  StepFailure,
} from './definition.ts';
export { type Effect, type EffectOf, effectOf } from './effects.ts';
export { textOf, treeOf } from './json.ts';
export { type Decision, newState, Run } from './run.ts';
export { forgetOld, isTooManyWaiting, type LoadedRun, MOST_WAITING, type NewRun, Runs } from './runs.ts';
export { evaluateConditions, holds, readDefinition } from './sandbox.ts';
export { nextTick } from './schedule.ts';
export { workflowTables } from './tables.ts';
export { type Secrets, secretsIn } from './templates.ts';
export { fieldsOfEvent, fieldsOfInput, fitsEmoji, TRIGGER_KINDS, type TriggerFields } from './triggers.ts';
export { NOT_REACHED, TIMED_OUT, type Verdict } from './verdicts.ts';
export { redact } from './webhook.ts';
export { type Listener, type Workflow, WorkflowStore } from './workflow-store.ts';
