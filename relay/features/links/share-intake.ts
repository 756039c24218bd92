import { audienceIn, scopeOf, Visibility } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { idsIn } from '../../../schema/deletion.ts';
import { type NostrEvent, nowSeconds, readEvent, serializeEvent, tagValue } from '../../../schema/event.ts';
import { isAddressable, isWorkflowOutput, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Share, SharedAuthors } from '../../../subsystems/links/index.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { fieldsOf } from '../../client/people.ts';
import { asAccepted } from '../../core/access/accepted-event.ts';
import { checkPost } from '../../core/access/can.ts';
import { refusalOfVerdict } from '../../core/ingest/verify-queue.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { type Decision, isAccepted, type Signed } from '../../core/transfer/committer.ts';
import type { Peer } from '../sync/index.ts';
import { whyOver } from './share.ts';
import { hostOf } from './terms.ts';

const MOST_AUTHORS = 10_000;
const NAMES_AT_ONCE = 200;
const LONGEST_NAME = 80;
const CLOCK_SLACK_SECONDS = 60;
/** After this long, an author's next event notes them again: they may have a new name, or have been erased here. */
const NOTED_MS = 60_000;
/** A larger 9005 takes effect and is not kept, since no write policy sees one. A larger profile gives no name. */
const LARGEST_EVENT = 64 * 1024;

const isRequestToDelete = ({ kind }: NostrEvent): boolean => kind === Kind.deletion || kind === Kind.deleteEvent;

export type ShareIntake = Awaited<ReturnType<typeof openShareIntake>>;

/** What a shared channel takes from its peer, beyond the rules of any sync, and who it then shows as the peer's. */
export async function openShareIntake(tenant: Tenant, share: Share, onAuthor: () => void) {
  const { view } = tenant;
  /** The channel's authors from other communities, and when each was last noted. */
  const known = new Map<string, number>();
  /** The authors whose names are to be asked for. */
  const unnamed = new Set<string>();

  /** An address is one for the whole community, and a huddle is held where it began. */
  const takes = (event: NostrEvent, channel: Channel): boolean => {
    const { kind } = event;
    if (channel.archived || isAddressable(kind) || kind === Kind.huddleStarted) return false;
    return !isLocal(event.pubkey) || isOwnWord(event, channel);
  };

  /** Keeps all that a batch does inside the channel, and notes its authors before anyone is shown it. */
  const review = async (events: readonly Signed[], decisions: readonly Decision[]): Promise<Decision[]> => {
    // A batch may have waited since its keeper last looked. Its commit holds only in the epoch that is judged here.
    if (whyOver(view, share)) return decisions.map(() => 'skipped');
    const targets = events.flatMap(({ event }) => (isRequestToDelete(event) ? idsIn(event) : []));
    const located = await tenant.store.locate([...new Set(targets)]);
    const elsewhere = new Set(
      located.flatMap(({ id, entry }) => (scopeOf(entry.audience) === share.channel ? [] : id)),
    );
    const confined = decisions.map((decision, i) => {
      if (isRequestToDelete(events[i].event)) return confine(events[i], decision, elsewhere);
      if (!isAccepted(decision)) return decision;
      return decision.audience === contents && !decision.deletion ? decision : 'skipped';
    });
    return moderate(await noteAuthors(confined));
  };

  const contents = audienceIn(share.channel, Visibility.contents);
  const sharedAuthors = new SharedAuthors(tenant.tables, tenant.id, share.channel);
  for (const { pubkey, peer } of await sharedAuthors.list()) {
    known.set(pubkey, performance.now());
    if (peer === hostOf(share)) unnamed.add(pubkey);
  }

  function isLocal(key: string): boolean {
    const placed = view.standing(key).class !== 'visitor' || view.recordedRole(key, share.channel) !== undefined;
    return placed || key === view.community.self;
  }

  /**
   * Someone may belong to both communities, and write at the other. That counts only if they could have written it
   * here. What they signed before the offer, they signed for some other channel with this id.
   */
  function isOwnWord({ pubkey, created_at }: NostrEvent, channel: Channel): boolean {
    const { side, created } = share;
    if (side === 'offered' && created_at < created / 1000 - CLOCK_SLACK_SECONDS) return false;
    return pubkey !== view.community.self && !checkPost(view, pubkey, channel);
  }

  /** It reaches its own author's events in this channel, and bars those that have yet to come. */
  function confine({ event, json }: Signed, decision: Decision, elsewhere: ReadonlySet<string>): Decision {
    const channel = view.channelAt(share.channel) as Channel;
    const named = tagValue(event, 'h') === channel.id;
    const placed = isAccepted(decision) && scopeOf(decision.audience) === channel.number;
    if (!(event.kind === Kind.deleteEvent ? named : placed)) return isAccepted(decision) ? 'skipped' : decision;
    const accepted: AcceptedEvent = isAccepted(decision) ? decision : asAccepted(event, json, view, channel);
    const ids = idsIn(event);
    const inside = ids.filter((id) => !elsewhere.has(id));
    // A stored request tells clients, and any later import of it, to delete all that it names.
    const whole = inside.length === ids.length && !accepted.deletion?.addresses.length;
    return {
      ...accepted,
      deletion: { ids: inside, addresses: [], everything: false },
      unkept: accepted.unkept || !whole,
    };
  }

  /**
   * The peer's moderators remove what its own people wrote since it first sent their words, and nothing else. Their 9005 is kept only if it reached all
   * that it names. It then goes on to any further community.
   */
  async function moderate(decisions: Decision[]): Promise<Decision[]> {
    const isRemoval = (decision: Decision): decision is AcceptedEvent =>
      isAccepted(decision) && decision.event.kind === Kind.deleteEvent;
    if (!decisions.some(isRemoval)) return decisions;
    const named = new Set(decisions.filter(isRemoval).flatMap(({ deletion }) => deletion?.ids ?? []));
    const stored = (await lookUpIds(tenant, [...named])).filter(({ entry }) => entry.audience === contents);
    const arriving = decisions.filter(isAccepted).flatMap(({ event }) => (named.has(event.id) ? event : []));
    const authors = new Map([...stored, ...arriving].map(({ id, pubkey }) => [id, pubkey]));
    const foreign = [...authors.values()].filter((key) => !isLocal(key));
    const theirs = await sharedAuthors.from(hostOf(share), foreign);
    const numbers = new Map(stored.map(({ id, entry }) => [id, entry.seq]));
    const isTheirs = (id: string, key: string): boolean =>
      (numbers.get(id) ?? Infinity) > (theirs.get(key) ?? Infinity);
    const reached = new Set([...authors].flatMap(([id, key]) => (isTheirs(id, key) ? id : [])));
    await tenant.store.deletions.bar([...reached]);
    const isKept = ({ event, json }: AcceptedEvent): boolean => {
      const { ban, timeout } = view.standing(event.pubkey);
      const ids = idsIn(event);
      const whole = ids.length > 0 && ids.every((id) => reached.has(id) || authors.get(id) === event.pubkey);
      return whole && json.length <= LARGEST_EVENT && !ban && !timeout;
    };
    return decisions.map((each) => (isRemoval(each) && !isKept(each) ? { ...each, unkept: true } : each));
  }

  /** The peer also sends back what began here, so only an event that has never been here makes its author the peer's. */
  async function noteAuthors(decisions: Decision[]): Promise<Decision[]> {
    const now = performance.now();
    const isNew = (decision: Decision): decision is AcceptedEvent =>
      isAccepted(decision) &&
      !decision.deletion &&
      (known.get(decision.event.pubkey) ?? -Infinity) < now - NOTED_MS &&
      !isLocal(decision.event.pubkey);
    const events = decisions.filter(isNew).map(({ event }) => event);
    if (events.length === 0) return decisions;
    const { store } = tenant;
    const ids = events.map(({ id }) => id);
    const met = new Set(
      (await Promise.all([store.locate(ids), store.workspace.formerAudiences(ids)])).flat().map(({ id }) => id),
    );
    const keys = [...new Set(events.flatMap(({ id, pubkey }) => (met.has(id) ? [] : pubkey)))];
    const surplus = new Set(keys.filter((key) => !known.has(key)).slice(Math.max(0, MOST_AUTHORS - known.size)));
    const noted = keys.filter((key) => !surplus.has(key));
    if (noted.length > 0) {
      await sharedAuthors.add(noted, hostOf(share), tenant.confirmed);
      for (const key of noted) {
        known.set(key, now);
        unnamed.add(key);
      }
      onAuthor();
    }
    const crowd = new Refusal('blocked', `a shared channel may have ${MOST_AUTHORS} authors from other communities`);
    return decisions.map((decision) => (isNew(decision) && surplus.has(decision.event.pubkey) ? crowd : decision));
  }

  return {
    takes,
    review,
    /** History is no news. Nor is a workflow's post, or two communities' workflows could answer each other for ever. */
    isNews(event: NostrEvent): boolean {
      return event.created_at >= nowSeconds() - view.limits.maxChannelPastSeconds && !isWorkflowOutput(event);
    },

    /** A profile is for a whole community, so only its name is kept, beside the channel. */
    async learnNames(peer: Peer): Promise<void> {
      const keys = [...unnamed];
      unnamed.clear();
      while (keys.length > 0) {
        const authors = keys.splice(0, NAMES_AT_ONCE);
        const found = new Map<string, NostrEvent>();
        const answer = await peer.request({ kinds: [Kind.profile], authors, limit: authors.length }, (value, bytes) => {
          const event = readEvent(value);
          if (event instanceof Refusal || event.kind !== Kind.profile || !authors.includes(event.pubkey)) return;
          if (bytes <= LARGEST_EVENT) found.set(event.pubkey, event);
        });
        if ('reason' in answer) return;
        const profiles = [...found.values()];
        const verdicts = profiles.length > 0 ? await tenant.pod.verifier.verify(profiles.map(serializeEvent)) : [];
        const names: Record<string, string | null> = Object.fromEntries(authors.map((key) => [key, null]));
        for (const [i, profile] of profiles.entries()) {
          const { display_name, name } = refusalOfVerdict(verdicts[i])
            ? ({} as Record<string, unknown>)
            : fieldsOf(profile);
          const given = display_name || name;
          if (typeof given === 'string')
            names[profile.pubkey] = given.slice(0, LONGEST_NAME).replace(/[\p{Cc}\p{Cs}]/gu, ' ');
        }
        await sharedAuthors.rename(names, hostOf(share));
      }
    },
  };
}
