import { Audience, isContents, scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { type Matchable, tagCondition } from '../../../schema/filter.ts';
import { isGroupCommand, isRelayOnly, privacyOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { can } from '../../core/access/can.ts';
import { type EntryMeta, Reader, type ReadPolicy } from '../../core/access/reader.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Admission } from '../../core/admission/admission.ts';
import type { KindTraits, Rule } from '../../core/admission/rule.ts';
import type { SyncOptions } from './link.ts';

/** What `--gated` takes. */
export const GATED_NAME = /^(community|private|channels|channel:.+)$/s;

/** A relay's own state and the commands to it mean nothing elsewhere, and must do nothing there. */
function isLocal(kind: number, traits: KindTraits | undefined): boolean {
  return isRelayOnly(kind) || isGroupCommand(kind) || traits?.local === true;
}

const NOT_TAKEN = new Refusal('blocked', 'this is not taken from another relay');

/** The other relay's word lifts no ban. */
export const mayBePulled: Rule = {
  sources: ['sync'],
  skips: ['sync'],
  check({ event: { kind, pubkey }, view, traits }) {
    const { ban, timeout } = view.standing(pubkey);
    return ban || timeout || isLocal(kind, traits) ? NOT_TAKEN : undefined;
  },
};

/** What may cross a link to another relay. As a reader, it sees what anyone may read, and what the operator named. */
export class SyncPolicy implements ReadPolicy {
  readonly keys: readonly string[] = [];
  readonly #view: AccessView;
  readonly #named: ReadonlySet<string>;
  readonly #traits: Admission['traits'];
  #anyone: Reader;

  constructor(view: AccessView, gated: readonly string[], { traits }: Admission) {
    this.#traits = traits;
    this.#view = view;
    this.#named = new Set(gated);
    this.#anyone = new Reader(view, []);
  }

  precheck(entry: EntryMeta): boolean {
    const view = this.#view;
    const { audience, kind } = entry;
    if (isLocal(kind, this.#traits.get(kind))) return false;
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

  /** The other relay's word opens no channel: it has to be named, or the author has to be allowed to write in it. */
  letsIn({ pubkey }: NostrEvent, channel: Channel): boolean {
    return this.names(channel.id) || !can(this.#view, pubkey, 'write', channel).refusal;
  }
}

/** A sync that is aimed at something gated would otherwise move nothing, and seem to have worked. Says what is wrong. */
export function checkNamed(
  view: AccessView,
  policy: SyncPolicy,
  { filter, gated, pull, push }: Pick<SyncOptions, 'filter' | 'gated' | 'pull' | 'push'>,
): string | undefined {
  const need = (what: string, name: string): string => `${what} To sync it all the same, add: --gated ${name}`;
  for (const id of tagCondition(filter, 'h') ?? []) {
    const channel = view.channel(id);
    const closed = channel ? push && can(view, undefined, 'read', channel).refusal : pull;
    if (closed && !policy.names(id))
      return need(`The channel ${JSON.stringify(id)} is not a public one here.`, 'channel:ID');
  }
  if (!push) return undefined;
  const unknown = gated.find((name) => name.startsWith('channel:') && !view.channel(name.slice('channel:'.length)));
  if (unknown && !pull) return `--gated ${unknown} names no channel here.`;
  const kind = [...(filter.kinds ?? [])].find(privacyOf);
  if (kind !== undefined && !gated.includes('private')) return need(`Kind ${kind} is private.`, 'private');
  const closed = view.community.mode === 'members' && gated.length === 0;
  return closed ? need('This community is for its members.', 'community') : undefined;
}
