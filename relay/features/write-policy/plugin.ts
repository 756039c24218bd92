import { statSync } from 'node:fs';
import { unlessThrown } from '../../../schema/errors.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Arrival } from '../../core/admission/rule.ts';
import { startPlugin } from './plugin-process.ts';
import { readReply, requestLine } from './protocol.ts';

const PLUGIN_FAILED = new Refusal('error', 'the write policy failed; try again');
const PLUGIN_BEHIND = new Refusal('error', 'the write policy is too far behind; try again');

/** What may be written and not yet answered. The rest waits, within its senders' windows. */
const MOST_SENT = 512;
const MOST_SENT_BYTES = 1024 * 1024;
/** The pause after a run that answered nothing. */
const RESTART_MS = 1000;
/** A client's event waits for its turn for this many timeouts. */
const WAIT_TIMEOUTS = 3;
/** Lines in a row that are not JSON. Reading an endless stream of them would take the pod's thread. */
const MOST_IGNORED = 1000;

interface Request {
  readonly arrival: Arrival;
  readonly host: string;
  readonly deadline: number;
  settle(refusal: Refusal | undefined): void;
}

interface Run {
  readonly process: ReturnType<typeof startPlugin>;
  readonly modifiedAt: bigint | undefined;
  answered?: true;
  /** Lines since its last answer. There is no count until it has written one that is not JSON. */
  ignored?: number;
}

export interface PluginOptions {
  readonly command: string;
  readonly timeoutMs: number;
}

/** What happens to the plugin, as the end of a sentence about it. */
type Report = (level: 'info' | 'warn' | 'error', text: string) => void;

/** Without the variables and options of its command, which may hold its own secrets. */
export function nameOf({ command }: PluginOptions): string {
  const words = command
    .trim()
    .replace(/^(\w+=("[^"]*"|'[^']*'|\S)*\s+)+/, '')
    .split(/\s+/);
  const script = words.slice(1, 2).filter((word) => /^[\w./-]+\.\w+$/.test(word));
  return `The write policy ${[words[0], ...script].join(' ')}`;
}

function modifiedAt(command: string): bigint | undefined {
  // If there is no such file, the shell may find it on the PATH, and otherwise says what is wrong.
  return command.includes(' ') ? undefined : unlessThrown(() => statSync(command, { bigint: true }).mtimeNs);
}

/**
 * The pipeline to a write-policy plugin, which is in one of these states:
 *
 * - Stopped: the next request starts it.
 * - Running: requests are written ahead of the answers, from each community in turn.
 * - Outdated, since its file has changed: it gets no more, and is stopped once it has answered.
 * - Resting, since it failed without a single answer: requests wait a moment, so a broken command does not spin.
 */
export class Plugin {
  readonly #options: PluginOptions;
  readonly #report: Report;
  /** By host. */
  readonly #waiting = new Map<string, Request[]>();
  /** By event id, oldest first. An answer has only the id, so a second request with the same one has to wait. */
  readonly #sent = new Map<string, Request>();
  #sentBytes = 0;
  #run: Run | undefined;
  /** Runs for the oldest request, from when it became the oldest. */
  #timeout: { request: Request; timer: NodeJS.Timeout } | undefined;
  #resting: NodeJS.Timeout | undefined;

  constructor(options: PluginOptions, report: Report) {
    this.#options = options;
    this.#report = report;
  }

  /** A refusal or none for each. It never rejects. */
  ask(arrivals: readonly Arrival[], host: string): Promise<(Refusal | undefined)[]> {
    return new Promise((resolve) => {
      const refusals = new Array<Refusal | undefined>(arrivals.length);
      const soon = performance.now() + WAIT_TIMEOUTS * this.#options.timeoutMs;
      let left = arrivals.length;
      for (const [i, arrival] of arrivals.entries()) {
        const settle = (refusal: Refusal | undefined): void => {
          refusals[i] = refusal;
          if (--left === 0) resolve(refusals);
        };
        const patient = arrival.source === 'import' || arrival.source === 'sync';
        this.#queueOf(host).push({ arrival, host, deadline: patient ? Number.POSITIVE_INFINITY : soon, settle });
      }
      this.#send();
    });
  }

  /** Refuses what is unanswered, and ends the process. */
  close(): void {
    clearTimeout(this.#resting);
    for (const request of [...this.#stop(), ...[...this.#waiting.values()].flat()]) request.settle(PLUGIN_FAILED);
    this.#waiting.clear();
  }

  #queueOf(host: string): Request[] {
    const queue = this.#waiting.get(host) ?? [];
    this.#waiting.set(host, queue);
    return queue;
  }

  get #hasRoom(): boolean {
    return this.#sent.size < MOST_SENT && this.#sentBytes < MOST_SENT_BYTES;
  }

  #send(): void {
    if (this.#waiting.size > 0 && this.#hasRoom && !this.#resting) {
      const modified = modifiedAt(this.#options.command);
      if (this.#run && this.#run.modifiedAt !== modified && this.#sent.size === 0) this.#stop();
      this.#run ??= { process: this.#start(), modifiedAt: modified };
      if (this.#run.modifiedAt === modified) this.#run.process.write(this.#takeLines());
    }
    const [oldest] = this.#sent.values();
    if (oldest === this.#timeout?.request) return;
    clearTimeout(this.#timeout?.timer);
    const { timeoutMs } = this.#options;
    const expire = (): void => this.#fail(`gave no answer in ${timeoutMs / 1000} s`);
    this.#timeout = oldest && { request: oldest, timer: setTimeout(expire, timeoutMs) };
  }

  #start(): ReturnType<typeof startPlugin> {
    this.#report('info', 'is starting');
    return startPlugin(this.#options.command, {
      lines: (lines) => this.#read(lines),
      failed: (cause) => this.#fail(cause),
    });
  }

  /** Each community gets an equal part of the room, and then goes to the back. */
  #takeLines(): string {
    const now = performance.now();
    const share = Math.ceil((MOST_SENT - this.#sent.size) / this.#waiting.size);
    let lines = '';
    for (const [host, queue] of [...this.#waiting]) {
      if (!this.#hasRoom) break;
      let taken = 0;
      for (; taken < Math.min(share, queue.length) && this.#hasRoom; taken++) {
        const request = queue[taken];
        const { event, json } = request.arrival;
        if (now > request.deadline) request.settle(PLUGIN_BEHIND);
        else if (this.#sent.has(event.id)) break;
        else {
          this.#sent.set(event.id, request);
          this.#sentBytes += json.length;
          lines += requestLine(request.arrival, host);
        }
      }
      queue.splice(0, taken);
      this.#waiting.delete(host);
      if (queue.length > 0) this.#waiting.set(host, queue);
    }
    // If all of those were too late, no answer will come to set the rest going.
    return this.#sent.size === 0 && this.#waiting.size > 0 ? this.#takeLines() : lines;
  }

  #read(lines: readonly string[]): void {
    const run = this.#run;
    if (!run) return;
    for (const line of lines) {
      let value: unknown;
      try {
        value = JSON.parse(line);
      } catch {
        // strfry passes over these too. The line may quote an event, so it is not logged.
        if (run.ignored === undefined) this.#report('warn', 'wrote a line that is not JSON. Such lines are ignored');
        run.ignored = (run.ignored ?? 0) + 1;
        if (run.ignored < MOST_IGNORED) continue;
        this.#fail(`wrote ${MOST_IGNORED} lines in a row that are not JSON`);
        return;
      }
      const reply = readReply(value);
      const request = typeof reply === 'string' ? undefined : this.#sent.get(reply.id);
      if (typeof reply === 'string' || !request) {
        this.#fail(typeof reply === 'string' ? reply : 'answered with an id that it was not asked about');
        return;
      }
      run.answered = true;
      run.ignored &&= 0;
      this.#sent.delete(reply.id);
      this.#sentBytes -= request.arrival.json.length;
      request.settle(reply.refusal);
    }
    this.#send();
  }

  /**
   * If it has worked, the oldest request is the likely cause, and the others go to the next run: one event that breaks
   * the plugin must not cost its neighbours theirs.
   */
  #fail(cause: string): void {
    this.#report('error', cause);
    const worked = this.#run?.answered;
    const unanswered = this.#stop();
    for (const request of worked ? unanswered.splice(0, 1) : unanswered.splice(0)) request.settle(PLUGIN_FAILED);
    for (const request of unanswered.reverse()) this.#queueOf(request.host).unshift(request);
    if (!worked) {
      this.#resting = setTimeout(() => {
        this.#resting = undefined;
        this.#send();
      }, RESTART_MS);
    }
    this.#send();
  }

  /** Returns the requests that it had not answered. */
  #stop(): Request[] {
    const unanswered = [...this.#sent.values()];
    this.#run?.process.stop();
    this.#run = undefined;
    this.#sent.clear();
    this.#sentBytes = 0;
    clearTimeout(this.#timeout?.timer);
    this.#timeout = undefined;
    return unanswered;
  }
}
