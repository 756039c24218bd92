import { Audience, isContents, scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, type NostrEvent } from '../../../schema/event.ts';
import type { Matchable } from '../../../schema/filter.ts';
import { isGroupCommand, isRelayOnly, Kind } from '../../../schema/kinds.ts';
import { can } from '../../core/access/can.ts';
import { type EntryMeta, Reader, type ReadPolicy } from '../../core/access/reader.ts';
import type { AccessView } from '../../core/access/view.ts';
import { checkAgentKind } from '../../core/access/writer.ts';
import { checkKind } from '../../core/admission/rules.ts';
import { checkHosting } from '../git/access.ts';

/** What `--gated` takes. */
export const GATED_NAME = /^(community|private|channels|channel:.+)$/s;

/** A relay's own state and the commands to it mean nothing elsewhere, and must do nothing there. */
function staysHome(kind: number): boolean {
  return isRelayOnly(kind) || isGroupCommand(kind) || kind === Kind.workflow || kind === Kind.pushLease;
}

/** NIP-70: only its author may hand it to a relay. */
export function isProtected(event: Pick<NostrEvent, 'tags'>): boolean {
  return hasTag(event, '-');
}

/** What may cross a link to another relay. As a reader, it sees what anyone may read, and what the operator named. */
export class SyncPolicy implements ReadPolicy {
  readonly keys: readonly string[] = [];
  readonly #view: AccessView;
  readonly #named: ReadonlySet<string>;
  #anyone: Reader;

  constructor(view: AccessView, gated: readonly string[]) {
    this.#view = view;
    this.#named = new Set(gated);
    this.#anyone = new Reader(view, []);
  }

  precheck(entry: EntryMeta): boolean {
    const view = this.#view;
    const { audience, kind } = entry;
    if (staysHome(kind)) return false;
    if (audience < 0) return this.#named.has('private');
    if (this.#anyone.epoch !== view.epoch) this.#anyone = new Reader(view, []);
    if (this.#anyone.precheck(entry)) return true;
    if (audience === Audience.everyone) return this.#named.has('community');
    const channel = view.channelAt(scopeOf(audience));
    return channel !== undefined && !channel.deleted && isContents(audience) && this.names(channel.id);
  }

  sees({ kind }: Matchable, audience: number): boolean {
    return this.precheck({ audience, kind, authorHint: 0 });
  }

  /** Whether the operator named a channel. A direct conversation is not among `channels` without `private`. */
  names(id: string): boolean {
    if (this.#named.has(`channel:${id}`)) return true;
    return this.#named.has('channels') && (this.#view.channel(id)?.type !== 'dm' || this.#named.has('private'));
  }

  /** Whether an event may come in. The other relay's word opens no channel, and lifts no ban. */
  admits(event: NostrEvent, channel: Channel | undefined): boolean {
    const view = this.#view;
    const { kind, pubkey } = event;
    if (staysHome(kind) || isProtected(event) || checkKind(event, view.community.settings)) return false;
    const { ban, timeout } = view.standing(pubkey);
    if (ban || timeout || checkAgentKind(view, pubkey, kind)) return false;
    // A restored copy has the same key, and states refs whose commits are not here.
    if (kind === Kind.repositoryState && pubkey === view.community.self) return false;
    // A member's announcement makes a repository here and names who may push to it, and its state moves the refs.
    if ((kind === Kind.repository || kind === Kind.repositoryState) && !checkHosting(view, pubkey, undefined))
      return false;
    return !channel || this.names(channel.id) || !can(view, pubkey, 'write', channel).refusal;
  }
}
