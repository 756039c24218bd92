import { isRecord, tagValue } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { follow, newestPosition } from '../../client/follow.ts';
import { decrypted } from '../../client/observer.ts';
import { Refused } from '../../client/refused.ts';
import { retrying } from '../../client/retry.ts';
import { beginAnswer } from './answer.ts';
import type { Member } from './member.ts';
import type { AgentOptions } from './options.ts';
import type { AgentProcess } from './process.ts';
import { openTelemetry } from './telemetry.ts';
import { FOLLOWED_KINDS, type Trigger, triggerFinder } from './triggers.ts';
import { runTurn } from './turn.ts';

interface Pending {
  readonly trigger: Trigger;
  /** Following after this brings the message again. */
  readonly cursor: number;
  /** It is the first that a program may not have, and gets a notice instead. */
  readonly declined: boolean;
  running?: true;
  cancel?: AbortController;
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
 * It ends when the client is closed, and throws if the agent loses its access.
 */
export async function runHarness(
  member: Member,
  options: AgentOptions,
  process: () => AgentProcess,
  onReady: () => void,
): Promise<void> {
  const { client, state, owner, pubkey } = member;
  const beginLog = owner === undefined ? undefined : openTelemetry(member, owner);
  /** In the order that they came. */
  const unanswered = new Set<Pending>();
  /** An earlier run may have seen the messages up to this number. */
  let startedAt = 0;
  let onRoom: (() => void) | undefined;
  let fail: (error: unknown) => void = () => undefined;
  let followed = state.value.cursor;

  async function followMessages(): Promise<void> {
    const triggers = triggerFinder(member, options);
    for await (const { event, seq, cursor } of follow(client, { kinds: FOLLOWED_KINDS }, { after: followed })) {
      const earlier = state.value.turns[seq];
      const trigger = earlier === 'done' ? undefined : await retrying(() => triggers.of(event, seq), client);
      const excess = trigger && !earlier ? triggers.count(trigger) : 0;
      if (excess > 0) console.error(`No turn for ${event.id}: programs have started too many in a row.`);
      if (trigger && excess <= 1) {
        unanswered.add({ trigger, cursor: followed, declined: excess === 1 });
        if (excess === 0) state.value.turns[seq] = 'begun';
      }
      followed = cursor;
      advance();
      while (unanswered.size >= MOST_PENDING) await new Promise<void>((resolve) => (onRoom = resolve));
    }
  }

  function advance(): void {
    const [first] = unanswered;
    state.value.cursor = first?.cursor ?? followed;
    state.saveSoon();
    const busy = new Set([...unanswered].filter(({ running }) => running).map(({ trigger }) => trigger.conversation));
    for (const pending of unanswered) {
      if (busy.size >= options.parallel) return;
      if (busy.has(pending.trigger.conversation)) continue;
      busy.add(pending.trigger.conversation);
      pending.running = true;
      take(pending).catch(fail);
    }
  }

  async function take(pending: Pending): Promise<void> {
    const { trigger } = pending;
    const answer = beginAnswer(member, trigger, options.stream);
    try {
      const progress = trigger.seq <= startedAt ? await answer.recover() : 'new';
      if (progress !== 'complete' && pending.declined) {
        await answer.finish('Programs have started too many turns in a row. A person can mention me to go on.');
      } else if (progress !== 'complete') {
        const log = beginLog?.(trigger);
        pending.cancel = new AbortController();
        await runTurn(
          { member, options, trigger, answer, log, process, cancel: pending.cancel },
          progress === 'interrupted',
        );
      }
    } catch (error) {
      if (client.signal?.aborted) return;
      if (!(error instanceof Refused)) throw error;
      console.error(`The answer to ${trigger.event.id} was refused: ${error.message}`);
    }
    state.value.turns[trigger.seq] = 'done';
    unanswered.delete(pending);
    advance();
    onRoom?.();
  }

  function obeyOwner(): void {
    if (owner === undefined) return;
    client.subscribe([{ kinds: [Kind.observerFrame], authors: [owner], '#p': [pubkey], limit: 0 }], {
      event: async (event) => {
        if (tagValue(event, 'frame') !== 'control' || event.created_at < client.now() - CONTROL_SECONDS) return;
        const order = await decrypted(client, event);
        if (!isRecord(order) || order.type !== 'cancel_turn') return;
        for (const { trigger, cancel } of unanswered)
          if ((order.channelId ?? trigger.channel.id) === trigger.channel.id) cancel?.abort();
      },
    });
  }

  startedAt = await retrying(() => newestPosition(client), client);
  obeyOwner();
  onReady();
  await new Promise((resolve, reject) => {
    fail = reject;
    client.signal?.addEventListener('abort', resolve);
    followMessages().then(resolve, reject);
  });
}
