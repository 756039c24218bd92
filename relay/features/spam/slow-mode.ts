import { z } from 'zod';
import { type Channel, LONGEST_SLOW_MODE } from '../../../schema/channel.ts';
import { type NostrEvent, tagValue } from '../../../schema/event.ts';
import { MESSAGE_KINDS } from '../../../schema/kinds.ts';
import { invalid } from '../../../schema/reasons.ts';
import { can } from '../../core/access/can.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { CLIENTS, type Rule } from '../../core/admission/rule.ts';
import { method } from '../../core/management/method.ts';
import { NO_CHANNEL } from '../../core/management/params.ts';
import type { Bucket } from './buckets.ts';

/** The interval is in its name, so that nobody has to sit out one that has since been shortened. */
export function slowModeBucket(view: AccessView, { kind, pubkey }: NostrEvent, channel: Channel): Bucket | undefined {
  const { slowMode, number } = channel;
  if (!slowMode || !MESSAGE_KINDS.has(kind) || !can(view, pubkey, 'moderate', channel).refusal) return undefined;
  const cause = `this channel takes one message in ${slowMode} s from each person`;
  return { name: `slow:${number}:${slowMode}:${pubkey}`, size: 1, periodMs: slowMode * 1000, cause };
}

const UNNAMED = invalid('this channel has a slow mode, so a message needs its h tag');

/** A reply follows its target into a private channel only just before its commit, which is too late to be counted. */
export const namesSlowChannel: Rule = {
  sources: CLIENTS,
  only: 'posts',
  kinds: [...MESSAGE_KINDS],
  check: ({ view, event, channel }) =>
    channel && tagValue(event, 'h') === undefined && slowModeBucket(view, event, channel) ? UNNAMED : undefined,
};

const SECONDS = `a whole number of seconds from 0 to ${LONGEST_SLOW_MODE} is needed`;
const seconds = z.int(SECONDS).min(0, SECONDS).max(LONGEST_SLOW_MODE, SECONDS);

export const SLOW_MODE_METHODS = {
  /**
   * Sets the least time between a key's messages in a channel, or turns that off with 0.
   * @params channel seconds
   * @who The channel's admins
   */
  setslowmode: method(z.tuple([z.string(), seconds]), ({ access: { view }, actor, act }, id, interval) =>
    act<true>(() => {
      const channel = view.channel(id);
      if (!channel || channel.deleted) return NO_CHANNEL;
      const refusal = need(view, actor, 'manage', channel);
      if (refusal) return need(view, actor, 'find', channel) ? NO_CHANNEL : refusal;
      return { channels: [{ ...channel, slowMode: interval || undefined }], result: true };
    }),
  ),
};
