import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { isRunHistory } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { checkChannelRepositories } from '../../features/git/channel-repositories.ts';
import { checkAnnouncement } from '../../features/git/ingest.ts';
import { checkFull, checkFullForCommand } from '../../features/hosting/storage.ts';
import { asAccepted } from '../access/accepted-event.ts';
import { barrier } from '../access/can.ts';
import { NOT_ACTIVE } from '../access/refusals.ts';
import type { AccessView } from '../access/view.ts';
import { checkSender, checkWrite, workflowOwner } from '../access/writer.ts';
import { isCommand } from '../commands/catalogue.ts';
import { channelOf, checkInChannel, NO_SUCH_CHANNEL } from './placement.ts';
import { needsReferences, type References } from './references.ts';
import { checkKind, checkWork } from './rules.ts';

/** The rules that do not depend on an event's channel, and so refuse it before its targets are looked up. */
function checkAnywhere(event: NostrEvent, view: AccessView): Refusal | undefined {
  const { settings } = view.community;
  return (
    checkKind(event, settings) ??
    checkFull(event, view) ??
    checkAnnouncement(event, view) ??
    checkWork(event, settings.minPow ?? 0)
  );
}

function checkPost(
  event: NostrEvent,
  view: AccessView,
  keys: readonly string[],
  channel: Channel | undefined,
  references: References | undefined,
): Refusal | undefined {
  return (
    checkWrite(view, keys, event, channel) ??
    checkAnywhere(event, view) ??
    (channel && checkInChannel(event, channel, view, references))
  );
}

/** Whether a refused deletion is still carried out: its author may have left events here that they could not add to now. */
function deletesAnyway(
  { event, deletion }: AcceptedEvent,
  view: AccessView,
  keys: readonly string[],
  refusal: Refusal,
  references: References | undefined,
): boolean {
  const { state, mode } = view.community;
  if (!deletion || state !== 'active') return false;
  if (deletion.everything) return true;
  if (refusal.prefix === 'pow' || checkSender(view, keys, event)) return false;
  // The second decision knows whether the author was ever here.
  return mode !== 'members' || (references?.wasGranted(event.pubkey) ?? true);
}

/**
 * A workflow's event is decided as if its owner sent it now: it may have waited in an outbox, and the relay does no
 * proof of work. A run's history needs only its channel, since it has to tell of an owner who was refused.
 */
function decideForOwner(
  event: NostrEvent,
  json: string,
  view: AccessView,
  owner: string,
  references?: References,
): AcceptedEvent | Refusal {
  const channel = channelOf(event, view, references);
  if (view.community.state !== 'active') return NOT_ACTIVE;
  if (channel instanceof Refusal) return channel;
  if (!channel || channel.deleted) return NO_SUCH_CHANNEL;
  const draft = asAccepted(event, json, view, channel);
  if (isRunHistory(event.kind)) return draft;
  const theirs = { ...event, pubkey: owner, created_at: nowSeconds() };
  const refusal = checkSender(view, [owner], theirs);
  if (refusal || isCommand(event)) return refusal ?? draft;
  return (
    checkWrite(view, [owner], theirs, channel) ??
    checkKind(event, view.community.settings) ??
    checkFull(event, view) ??
    checkInChannel(theirs, channel, view, references) ??
    draft
  );
}

/**
 * Decides a client's event in the view's epoch. One that refers to other events is decided twice: without them, to
 * refuse early what can be, and with them just before its commit. A command is decided when it runs.
 */
export function decide(
  event: NostrEvent,
  json: string,
  view: AccessView,
  keys: readonly string[],
  references?: References,
): AcceptedEvent | Refusal {
  // No client can authenticate as the community.
  const owner = keys[0] === view.community.self ? workflowOwner(event, view) : undefined;
  if (owner) return decideForOwner(event, json, view, owner, references);
  if (isCommand(event))
    return (
      checkSender(view, keys, event) ?? checkFullForCommand(event, view) ?? asAccepted(event, json, view, undefined)
    );
  const disowned = checkChannelRepositories(event, view, references?.repositories);
  if (disowned) return disowned;
  const placed = channelOf(event, view, references);
  const channel = placed instanceof Refusal ? undefined : placed;
  const draft = asAccepted(event, json, view, channel);
  let refusal = checkSender(view, keys, event);
  if (!channel && !references && needsReferences(event, view))
    refusal ??= barrier(view, event.pubkey, 'write')?.refusal ?? checkAnywhere(event, view);
  else if (placed instanceof Refusal) refusal ??= barrier(view, event.pubkey, 'write')?.refusal ?? placed;
  else refusal ??= checkPost(event, view, keys, channel, references);
  if (!refusal) return draft;
  return deletesAnyway(draft, view, keys, refusal, references) ? { ...draft, unkept: true } : refusal;
}
