import { isRecord, tagValue } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { follow, newestPosition } from '../../client/follow.ts';
import { decrypted } from '../../client/observer.ts';
import { Refused } from '../../client/refused.ts';
import { retrying } from '../../client/retry.ts';
import { Answer } from './answer.ts';
import type { Member } from './member.ts';
import type { AgentOptions } from './options.ts';
import type { AgentProcess } from './process.ts';
import { openTelemetry } from './telemetry.ts';
import { FOLLOWED_KINDS, type Trigger, Triggers } from './triggers.ts';
import { Turn } from './turn.ts';

interface Pending {
  readonly trigger: Trigger;
  /** Following after this brings the message again. */
  readonly cursor: number;
  /** It is the first that a program may not have, and gets a notice instead. */
  readonly declined: boolean;
  running?: true;
  turn?: Turn;
}

/** Beyond this, messages wait on the relay. */
const MOST_PENDING = 1000;
const CONTROL_SECONDS = 60;

/**
 * Follows a community, and gives each message that calls for it a turn. A message is:
 *
 * - pending, until one of `--parallel` places is free and its conversation's earlier turns are done;
 * - running, until the relay has the end of its answer or has refused it for good;
 * - done. The saved cursor passes it once all before it are done too.
 *
 * After a crash, whatever the cursor had not passed comes again, and the relay is asked what was already answered.
 */
export class Harness {
  readonly #member: Member;
  readonly #options: AgentOptions;
  readonly #process: () => AgentProcess;
  readonly #beginLog: ReturnType<typeof openTelemetry> | undefined;
  /** In the order that they came. */
  readonly #pending = new Set<Pending>();
  #cursor: number;
  /** An earlier run may have seen the messages up to this number. */
  #startedAt = 0;
  #onRoom: (() => void) | undefined;
  #fail: (error: unknown) => void = () => undefined;

  constructor(member: Member, options: AgentOptions, process: () => AgentProcess) {
    this.#member = member;
    this.#options = options;
    this.#process = process;
    this.#beginLog = member.owner === undefined ? undefined : openTelemetry(member, member.owner);
    this.#cursor = member.state.value.cursor;
  }

  /** Ends when the client is closed, and throws if the agent loses its access. */
  async run(onReady: () => void): Promise<void> {
    const { client } = this.#member;
    this.#startedAt = await retrying(() => newestPosition(client), client);
    this.#obeyOwner();
    onReady();
    await new Promise((resolve, reject) => {
      this.#fail = reject;
      client.signal?.addEventListener('abort', resolve);
      this.#follow().then(resolve, reject);
    });
  }

  async #follow(): Promise<void> {
    const { client, state } = this.#member;
    const triggers = new Triggers(this.#member, this.#options);
    for await (const { event, seq, cursor } of follow(client, { kinds: FOLLOWED_KINDS }, { after: this.#cursor })) {
      const earlier = state.value.turns[seq];
      const trigger = earlier === 'done' ? undefined : await retrying(() => triggers.of(event, seq), client);
      const excess = trigger && !earlier ? triggers.count(trigger) : 0;
      if (excess > 0) console.error(`No turn for ${event.id}: programs have started too many in a row.`);
      if (trigger && excess <= 1) {
        this.#pending.add({ trigger, cursor: this.#cursor, declined: excess === 1 });
        if (excess === 0) state.value.turns[seq] = 'begun';
      }
      this.#cursor = cursor;
      this.#advance();
      while (this.#pending.size >= MOST_PENDING) await new Promise<void>((resolve) => (this.#onRoom = resolve));
    }
  }

  #advance(): void {
    const { state } = this.#member;
    const [first] = this.#pending;
    state.value.cursor = first?.cursor ?? this.#cursor;
    state.saveSoon();
    const busy = new Set(
      [...this.#pending].filter(({ running }) => running).map(({ trigger }) => trigger.conversation),
    );
    for (const pending of this.#pending) {
      if (busy.size >= this.#options.parallel) return;
      if (busy.has(pending.trigger.conversation)) continue;
      busy.add(pending.trigger.conversation);
      pending.running = true;
      this.#take(pending).catch(this.#fail);
    }
  }

  async #take(pending: Pending): Promise<void> {
    const [member, options, { trigger }] = [this.#member, this.#options, pending];
    const answer = new Answer(member, trigger, options.stream);
    try {
      const progress = trigger.seq <= this.#startedAt ? await answer.recover() : 'new';
      if (progress !== 'complete' && pending.declined) {
        await answer.finish('Programs have started too many turns in a row. A person can mention me to go on.');
      } else if (progress !== 'complete') {
        const log = this.#beginLog?.(trigger);
        pending.turn = new Turn({ member, options, trigger, answer, log, process: this.#process });
        await pending.turn.run(progress === 'interrupted');
      }
    } catch (error) {
      if (member.client.signal?.aborted) return;
      if (!(error instanceof Refused)) throw error;
      console.error(`The answer to ${trigger.event.id} was refused: ${error.message}`);
    }
    member.state.value.turns[trigger.seq] = 'done';
    this.#pending.delete(pending);
    this.#advance();
    this.#onRoom?.();
  }

  #obeyOwner(): void {
    const { client, owner, pubkey } = this.#member;
    if (owner === undefined) return;
    client.subscribe([{ kinds: [Kind.observerFrame], authors: [owner], '#p': [pubkey], limit: 0 }], {
      event: async (event) => {
        if (tagValue(event, 'frame') !== 'control' || event.created_at < client.now() - CONTROL_SECONDS) return;
        const order = await decrypted(client, event);
        if (!isRecord(order) || order.type !== 'cancel_turn') return;
        for (const { trigger, turn } of this.#pending)
          if ((order.channelId ?? trigger.channel.id) === trigger.channel.id) turn?.cancel();
      },
    });
  }
}
