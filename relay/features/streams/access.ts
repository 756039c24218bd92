import type { Channel } from '../../../schema/channel.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { barrier, can } from '../../core/access/can.ts';
import type { AccessView } from '../../core/access/view.ts';

export type Use = 'read' | 'write';

const NO_CHANNEL = new Refusal('restricted', 'no channel with this id is open to this key');
/** Frames have no kind. But an empty list of kinds is how an agent or an app is made read-only. */
const NO_KINDS = new Refusal('restricted', 'the grant of this key lists no kind, so it may write nothing');
const NOT_SHARED = new Refusal('restricted', 'streams are not shared with other communities');

/** The other side of a shared channel is a guest there, by a grant that lists no kind. */
function checkKinds(view: AccessView, key: string, use: Use, channel: Channel): Refusal | undefined {
  const { role } = view.standing(key);
  if ((role ?? view.recordedRole(key, channel.number))?.kinds?.length !== 0) return undefined;
  if (!role) return NOT_SHARED;
  return use === 'write' ? NO_KINDS : undefined;
}

/** A stream is read and written by whoever may read and write its channel. A hidden channel looks like none. */
export function checkStream(
  view: AccessView,
  key: string,
  use: Use,
  channel: Channel | undefined,
): Refusal | undefined {
  const refusal = channel ? can(view, key, use, channel).refusal : NO_CHANNEL;
  if (channel && !refusal) return checkKinds(view, key, use, channel);
  return (
    barrier(view, key, use)?.refusal ?? (channel && !can(view, key, 'find', channel).refusal ? refusal : NO_CHANNEL)
  );
}
