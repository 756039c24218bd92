import { hash } from 'node:crypto';
import { quotesTag } from '../../schema/copies.ts';
import { type EventTemplate, isHex, nowSeconds, type Tag } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Definition, Fields, Step } from './definition.ts';
import type { EffectOf } from './effects.ts';
import { quotesInput } from './templates.ts';

export type Status = 'pending' | 'running' | 'waiting' | 'waiting_approval' | 'completed' | 'failed' | 'cancelled';
type Ending = 'completed' | 'failed' | 'cancelled';

export interface StepRecord {
  readonly id: string;
  readonly status: 'skipped' | Ending;
  readonly error?: string;
}

/** A history event that has yet to be published. */
export interface RunNotice extends Omit<EventTemplate, 'content'> {
  readonly detail: Record<string, unknown>;
}

export interface Decision {
  readonly approved: boolean;
  readonly approver: string;
  readonly note: string;
}

/** What is kept of a run between its steps. */
export interface RunState {
  /** The trigger's fields, unless an event set it off: that is read each time, so that deleting it leaves no copy. */
  input?: Fields;
  /** The id of that event. */
  event?: string;
  /** The key that started it by hand. */
  author?: string;
  steps: StepRecord[];
  outputs: [step: string, Fields][];
  notices: RunNotice[];
  /** How many notices it has had, which orders those of one second. */
  noted: number;
  /** Who may decide the approval that it waits for. */
  approver?: string;
  /** Why it failed or was cancelled. A run that starts with one had its filter fail. */
  error?: string;
}

export const newState = (start: Pick<RunState, 'input' | 'event' | 'author' | 'error'>): RunState => ({
  ...start,
  steps: [],
  outputs: [],
  notices: [],
  noted: 0,
});

const ENDINGS: Record<Ending, number> = {
  completed: Kind.runCompleted,
  failed: Kind.runFailed,
  cancelled: Kind.runCancelled,
};

/**
 * pending → running ⇄ waiting or waiting_approval → completed, failed or cancelled.
 *
 * Each move adds its notices to the state, so they are saved with it and the history cannot disagree with the run.
 * They are published when the run next waits or ends, so no step waits for their signatures.
 */
export class Run {
  readonly id: string;
  readonly definition: Definition;
  readonly state: RunState;
  status: Status;

  constructor(id: string, definition: Definition, status: Status, state: RunState) {
    this.id = id;
    this.definition = definition;
    this.status = status;
    this.state = state;
  }

  get ended(): boolean {
    return this.status in ENDINGS;
  }

  get waits(): boolean {
    return this.status === 'waiting' || this.status === 'waiting_approval';
  }

  /** The step that it is at. */
  get step(): Step {
    return this.definition.steps[this.state.steps.length];
  }

  /** It names the approval of the current step, and proves nothing: the relay decides who may answer. */
  get token(): string {
    return `${this.id}:${this.step.id}`;
  }

  get approval(): string {
    return hash('sha256', this.token);
  }

  /** Whose words it has been given. An event with these tags is erased when any of them are. */
  get sourceTags(): Tag[] {
    const { event, author, outputs } = this.state;
    const keys = new Set([author, ...outputs.map(([, { approver }]) => approver)]);
    return [
      ...(event ? [quotesTag('e', event)] : []),
      ...[...keys].flatMap((key) => (isHex(key, 64) ? [quotesTag('p', key)] : [])),
    ];
  }

  /** Those for what the current step posts, if that may repeat any of the words. */
  get stepSourceTags(): Tag[] {
    return Object.values(this.step).some((value) => quotesInput(String(value))) ? this.sourceTags : [];
  }

  /** Whether a later step may read the current one's answer as JSON, which must then be kept whole. */
  get answerIsReachedInto(): boolean {
    const { checked, steps } = this.definition;
    const later = steps.slice(this.state.steps.length + 1);
    const name = `steps.${this.step.id}.output.body`;
    const inTemplate = (step: Step): boolean => ['.', '['].some((mark) => JSON.stringify(step).includes(name + mark));
    return checked === true && later.some((step) => step.if?.includes(name) || inTemplate(step));
  }

  start(): void {
    this.status = 'running';
    this.#detail(Kind.runTriggered, { trigger: this.definition.trigger.on });
    if (this.state.error) this.end('failed', this.state.error);
  }

  begin(): void {
    this.#detail(Kind.stepStarted, { step: this.step.id, action: this.step.action });
  }

  /** With no output, the step was skipped. */
  pass(output?: Fields): void {
    const record = { id: this.step.id, status: output ? 'completed' : 'skipped' } as const;
    this.#detail(Kind.stepCompleted, { step: record.id, status: record.status });
    this.state.steps.push(record);
    if (output) this.state.outputs.push([record.id, output]);
    this.status = 'running';
    if (this.state.steps.length === this.definition.steps.length) this.end('completed');
  }

  fail(error: string): void {
    const { id } = this.step;
    this.#detail(Kind.stepFailed, { step: id, error });
    this.state.steps.push({ id, status: 'failed', error });
    this.end('failed', `step ${id}: ${error}`);
  }

  wait(effect: EffectOf<'delay' | 'request_approval'>): void {
    this.status = effect.action === 'delay' ? 'waiting' : 'waiting_approval';
    if (effect.action === 'delay') return;
    const { from, message, seconds } = effect;
    this.state.approver = from;
    const detail = { step: this.step.id, token: this.token, from, message, expires_at: nowSeconds() + seconds };
    this.#note(Kind.approvalRequested, detail, [['d', this.approval], ...(from === 'any' ? [] : [['p', from]])]);
  }

  /** Ends a wait, at its time or with a decision. */
  resume(decision: Decision | undefined): void {
    if (this.status === 'waiting') this.pass({});
    else if (decision) this.#decide(decision);
    else this.fail('nobody decided the approval in time');
  }

  end(status: Ending, error?: string): void {
    this.status = status;
    Object.assign(this.state, { error, input: undefined, outputs: [] });
    this.#note(ENDINGS[status], { status, error, steps: this.state.steps });
  }

  #decide({ approved, approver, note }: Decision): void {
    const { id } = this.step;
    this.#note(approved ? Kind.approvalGranted : Kind.approvalDenied, { step: id, approver }, [['d', this.approval]]);
    if (approved) {
      this.pass({ approved, approver, note });
    } else {
      this.state.steps.push({ id, status: 'cancelled' });
      this.end('cancelled', `step ${id}: the approval was denied`);
    }
  }

  #detail(kind: number, detail: RunNotice['detail']): void {
    if (this.definition.history === 'full') this.#note(kind, detail);
  }

  #note(kind: number, detail: RunNotice['detail'], tags: Tag[] = []): void {
    const { state } = this;
    state.notices.push({ kind, created_at: nowSeconds(), tags, detail: { order: state.noted++, ...detail } });
  }
}
