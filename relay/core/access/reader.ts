import {
  Audience,
  audienceIn,
  audienceOfRecipient,
  scopeOf,
  Visibility,
  visibilityOf,
} from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, tagValues } from '../../../schema/event.ts';
import { type Filter, type Matchable, tagCondition } from '../../../schema/filter.ts';
import { keyHint } from '../../../schema/keys.ts';
import { goesInChannels, isHandshake, Kind, partiesOf, privacyOf } from '../../../schema/kinds.ts';
import type { Upload } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { visibilityOfKind } from './accepted-event.ts';
import { type Action, barrier, can, knowsOf } from './can.ts';
import { isChannelDeletion, wasReader } from './former-readers.ts';
import { awaitsHandshakes, isAwaited } from './handshakes.ts';
import { isAmong, moderatesSince, namedIn } from './oversight.ts';
import { NOT_A_MEMBER, NOT_AUTHENTICATED } from './refusals.ts';
import type { AccessView } from './view.ts';

/** What an index entry shows of an event. */
export interface EntryMeta {
  readonly audience: number;
  readonly kind: number;
  readonly authorHint: number;
}

/** What a query asks about each candidate. */
export interface ReadPolicy {
  /** The keys whose private events it may be shown. */
  readonly keys: readonly string[];
  /** Judges an event by its index entry: `undefined` means that the event itself must be shown to `sees`. */
  precheck(entry: EntryMeta): boolean | undefined;
  sees(event: Matchable, audience: number): boolean;
  /** The ids of the channels whose contents it may read, if that is not all of them. */
  channels?(): string[];
}

/** What some filters name. */
interface Review {
  /** The first for anything that may not be read. */
  refusal: Refusal | undefined;
  readable: boolean;
  readonly unreadable: string[];
}

const NEEDS: Record<Visibility, readonly Action[]> = {
  [Visibility.contents]: ['read'],
  [Visibility.listing]: ['find'],
  [Visibility.roster]: ['find', 'read'],
  [Visibility.staff]: ['moderate'],
};

/** What a guest sees of the people in their channels: profiles, relay lists and presence. */
const PEOPLE_KINDS = new Set<number>([Kind.profile, 10_002, 10_050, 30_315, Kind.presence]);

/** The kinds of which an event can be withheld from some of its audience, for what its tags say. */
const WITHHELD_KINDS = new Set<number>([
  Kind.report,
  Kind.createInvite,
  Kind.joinGroup,
  Kind.createGroup,
  Kind.editGroup,
]);

/**
 * What a set of authenticated keys may read. Every way of reading asks this, and it asks `can` once for each
 * audience. A connection takes a new one whenever an epoch may have changed those answers.
 */
export class Reader implements ReadPolicy {
  /** As authenticated, and without those that are banned or have no place here. */
  readonly authenticated: readonly string[];
  readonly keys: readonly string[];
  readonly epoch: number;
  readonly #view: AccessView;
  readonly #barred: Refusal | undefined;
  readonly #everyone: boolean;
  #decided: Map<number, Refusal | null> | undefined;

  constructor(view: AccessView, authenticated: readonly string[]) {
    this.authenticated = authenticated;
    this.epoch = view.epoch;
    this.#view = view;
    const keys = authenticated.filter((key) => !barrier(view, key, 'read'));
    this.keys = keys.length === authenticated.length ? authenticated : keys;
    this.#barred = keys.length > 0 ? undefined : barrier(view, authenticated[0], 'read')?.refusal;
    this.#everyone = !this.#barred && !this.#decide(Audience.everyone);
  }

  /** Refuses filters that name nothing but what this reader may not see. Any others get what `sees` allows. */
  check(filters: readonly Filter[]): Refusal | undefined {
    if (this.#barred) return this.#barred;
    const { refusal, readable } = this.#review(filters);
    return readable ? undefined : refusal;
  }

  /** The same for a subscription, with which a stranger too may wait for handshakes. */
  checkSubscription(filters: readonly Filter[]): Refusal | undefined {
    return this.isStranger && filters.every(awaitsHandshakes) ? undefined : this.check(filters);
  }

  /** Whether it may read nothing only because it has no grant in a `members` community. */
  get isStranger(): boolean {
    const outside = this.#barred === NOT_AUTHENTICATED || this.#barred === NOT_A_MEMBER;
    return outside && !this.authenticated.some((key) => this.#view.standing(key).ban);
  }

  /**
   * The channel ids that give nothing, of filters that name something readable too. Ids that no channel has are among
   * them, so that the list does not give a hidden channel away.
   */
  unreadableChannels(filters: readonly Filter[]): readonly string[] {
    const { readable, unreadable } = this.#review(filters);
    return readable ? unreadable : [];
  }

  /** The reader that the connection was when it had authenticated only so many keys, under today's grants. */
  withFirstKeys(count: number): Reader {
    return count === this.authenticated.length ? this : new Reader(this.#view, this.authenticated.slice(0, count));
  }

  precheck({ audience, kind, authorHint }: EntryMeta): boolean | undefined {
    if (audience === Audience.everyone && this.#everyone) return true;
    if (audience > 0 && !this.#refusalOf(audience)) return WITHHELD_KINDS.has(kind) ? undefined : true;
    if (isChannelDeletion(kind, audience)) return undefined;
    if (this.keys.length === 0) return false;
    if (audience === Audience.parties || (audience === Audience.everyone && PEOPLE_KINDS.has(kind))) return undefined;
    const involved = (key: string): boolean => authorHint === keyHint(key) || audience === audienceOfRecipient(key);
    return this.keys.some(involved) ? undefined : false;
  }

  sees(event: Matchable, audience: number): boolean {
    if (audience < 0) {
      if (isChannelDeletion(event.kind, audience) && this.#wasReader(this.#view.channel(tagValues(event, 'h')[0])))
        return true;
      const others = isHandshake(event.kind) ? tagValues(event, 'p') : [];
      return (partiesOf(event) ?? [event.pubkey, ...others]).some((party) => this.keys.includes(party));
    }
    if (audience !== Audience.everyone) {
      if (!this.#refusalOf(audience)) return !WITHHELD_KINDS.has(event.kind) || !this.#withholds(event, audience);
      const gone = this.#view.channelAt(scopeOf(audience))?.deleted;
      return visibilityOf(audience) === Visibility.staff && !gone && this.keys.includes(event.pubkey);
    }
    if (this.#everyone || this.keys.includes(event.pubkey)) return true;
    return PEOPLE_KINDS.has(event.kind) && this.keys.some((key) => knowsOf(this.#view, key, event.pubkey));
  }

  /** The same for a live event that has matched these filters. */
  seesLive(filters: readonly Filter[], event: Matchable, audience: number): boolean {
    return this.sees(event, audience) || (audience === Audience.parties && isAwaited(filters, event));
  }

  channels(): string[] {
    const granted = new Set(this.keys.flatMap((key) => this.#view.scopesOf(key)));
    // It takes a row to read a private channel, and there may be a great many of those.
    const possible = this.#view.channels.filter((channel) => !channel.private || granted.has(channel.number));
    return possible
      .filter(({ number }) => !this.#refusalOf(audienceIn(number, Visibility.contents)))
      .map(({ id }) => id);
  }

  /** Whether it is in an audience, or with a deleted channel's last version, would still be. */
  isIn(audience: number, channel: Channel | undefined): boolean {
    if (channel === this.#view.channelAt(scopeOf(audience))) return !this.#refusalOf(audience);
    return !this.#barred && !this.#decide(audience, channel);
  }

  /**
   * An upload is for its owner, and for the audiences of the stored events that it was posted in. Until it is first
   * posted, it is also for a reader of the community who was given its link, as in an encrypted message.
   */
  seesUpload({ owner, open, posted, audiences, portrait }: Upload, hasLink: boolean): boolean {
    const { state, settings } = this.#view.community;
    if (this.keys.includes(owner)) return true;
    if (posted && audiences.length === 0) return false;
    if (hasLink && settings.lastingLinks && state === 'active') return true;
    if (!posted) return hasLink ? !this.#barred : open && this.#everyone;
    if (audiences.some((audience) => !this.#refusalOf(audience))) return true;
    return portrait && this.keys.some((key) => knowsOf(this.#view, key, owner));
  }

  /** A report is not for the accused, nor a code for those whom it would let in, nor an edit that names a hidden relative. */
  #withholds(event: Matchable, audience: number): boolean {
    const view = this.#view;
    if (this.keys.includes(event.pubkey)) return false;
    if (event.kind === Kind.report) return this.#mayBeAccused(event, scopeOf(audience));
    const isOutside = (scope: number, visibility: Visibility): boolean =>
      !!this.#refusalOf(audienceIn(scope, visibility));
    if (visibilityOf(audience) === Visibility.staff)
      return hasTag(event, 'code') && isOutside(scopeOf(audience), Visibility.contents);
    const relatives = ['parent', 'child'].flatMap((name) =>
      tagValues(event, name).flatMap((id) => view.channel(id) ?? []),
    );
    return relatives.some(({ number }) => isOutside(number, Visibility.listing));
  }

  /** A report that names nobody was kept from the accused who moderated when it was filed, so it is for no later ones. */
  #mayBeAccused(report: Matchable, scope: number): boolean {
    const view = this.#view;
    const named = namedIn(report).filter((key) => key !== view.community.self);
    if (named.length > 0) return this.keys.some((key) => isAmong(view, key, named));
    return !this.keys.some((key) => moderatesSince(view, key, scope, (report.created_at + 1) * 1000));
  }

  /** Why this reader is not in an audience, if it is not. */
  #refusalOf(audience: number): Refusal | undefined {
    let refusal = this.#decided?.get(audience);
    if (refusal === undefined) {
      refusal = this.#barred ?? this.#decide(audience) ?? null;
      this.#decided ??= new Map();
      this.#decided.set(audience, refusal);
    }
    return refusal ?? undefined;
  }

  #decide(audience: number, channel = this.#view.channelAt(scopeOf(audience))): Refusal | undefined {
    if (!channel && scopeOf(audience) > 0) return new Refusal('restricted', 'there is no such channel');
    const refusals = (this.keys.length > 0 ? this.keys : [undefined]).map((key) =>
      NEEDS[visibilityOf(audience)].map((action) => can(this.#view, key, action, channel).refusal).find(Boolean),
    );
    return refusals.every(Boolean) ? refusals[0] : undefined;
  }

  #review(filters: readonly Filter[]): Review {
    const review: Review = { refusal: undefined, readable: false, unreadable: [] };
    for (const filter of filters) {
      const refusal = this.#checkKinds(filter);
      review.refusal ??= refusal;
      if (!refusal && this.#reviewChannels(filter, 'h', review) && this.#reviewChannels(filter, 'd', review))
        review.readable = true;
    }
    return review;
  }

  /** A channel is named by `#h`, or by `#d` together with kinds of its state. Says whether the filter can give anything. */
  #reviewChannels(filter: Filter, name: 'h' | 'd', review: Review): boolean {
    const ids = tagCondition(filter, name);
    if (!ids) return true;
    const kinds = [...(filter.kinds ?? [])];
    const isState = (kind: number): boolean => kind >= Kind.groupMetadata && kind <= Kind.groupPins;
    if (name === 'd' ? kinds.length === 0 || !kinds.every(isState) : kinds.length > 0 && !kinds.some(goesInChannels)) {
      return true;
    }
    const visibilities = kinds.length > 0 ? [...new Set(kinds.map(visibilityOfKind))] : [Visibility.contents];
    let readable = false;
    for (const id of ids) {
      const channel = this.#view.channel(id);
      const refusal = channel && this.#checkVisibilities(channel, visibilities);
      review.refusal ??= refusal;
      if (channel && (!refusal || (filter.kinds?.has(Kind.deleteGroup) && this.#wasReader(channel)))) readable = true;
      else review.unreadable.push(id);
    }
    return readable;
  }

  #wasReader(channel: Channel | undefined): boolean {
    if (this.#barred || !channel?.formerReaders) return false;
    return (this.keys.length > 0 ? this.keys : [undefined]).some((key) => wasReader(this.#view, key, channel));
  }

  /** One readable visibility is enough, so that a private channel can still be found. Anyone may ask for their own requests. */
  #checkVisibilities({ number }: Channel, visibilities: readonly Visibility[]): Refusal | undefined {
    let refusal: Refusal | undefined;
    for (const visibility of visibilities) {
      refusal = this.#refusalOf(audienceIn(number, visibility));
      if (refusal && visibility === Visibility.staff) refusal = this.#refusalOf(audienceIn(number, Visibility.listing));
      if (!refusal) return undefined;
    }
    return refusal;
  }

  /** One readable kind is enough. */
  #checkKinds(filter: Filter): Refusal | undefined {
    const admits = (named: ReadonlySet<string> | undefined): boolean =>
      !named || named.size === 0 || this.keys.some((key) => named.has(key));
    let refused: number | undefined;
    for (const kind of filter.kinds ?? []) {
      const privacy = privacyOf(kind);
      if (!privacy) return undefined;
      const asRecipient = privacy !== 'author' && admits(tagCondition(filter, 'p'));
      if (this.keys.length > 0 && (asRecipient || (privacy !== 'recipients' && admits(filter.authors))))
        return undefined;
      refused ??= kind;
    }
    if (refused === undefined) return undefined;
    const prefix = this.keys.length === 0 ? 'auth-required' : 'restricted';
    return new Refusal(prefix, `kind ${refused} is only for the people in it`);
  }
}
