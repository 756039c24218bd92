import { isDeepStrictEqual } from 'node:util';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, nowSeconds } from '../../../schema/event.ts';
import { rolesListed } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { AcceptedEvent, Publication, Shard, StoredEvent } from '../../../subsystems/store/index.ts';
import { lookUpEntries } from '../../core/query/look-up.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import { attached } from '../../runtime/attached.ts';
import { type MemberLists, MOST_LISTED_MEMBERS, memberListsOf } from './member-lists.ts';
import { changesSinceEpoch, changesSinceList } from './membership-changes.ts';
import {
  channelNotices,
  channelState,
  communityNotices,
  communityState,
  type MembershipChange,
  PARTIAL,
} from './state-events.ts';
import { withShownRelatives } from './subgroups.ts';

/** A longer list is signed off the write path, once a second at most. */
const LONGEST_SHORT_LIST = 200;
const PAUSE_MS = 1000;
/** Each version is dated after the last, so one that changes many times a second runs ahead of the clock. */
const MOST_SECONDS_AHEAD = 60;
const MOST_AWAITED = 20;
const LARGEST_LIST_BYTES = 128 * MOST_LISTED_MEMBERS;

const STATE_KINDS = new Set([Kind.groupMetadata, Kind.groupAdmins, Kind.groupMembers, Kind.groupRoles, Kind.groupPins]);
const LIST_KINDS = new Set<number>([Kind.groupAdmins, Kind.groupMembers, Kind.memberList]);
const NOBODY: MemberLists = { members: { grants: [], partial: false }, staff: { grants: [], partial: false } };

const isLong = ({ members }: MemberLists): boolean => members.grants.length > LONGEST_SHORT_LIST;

/**
 * Keeps the relay-signed state true. Every change of access marks its scopes as outdated, in its own transaction.
 * The publisher compares what is published with the view and signs the difference, so a command, the command line, an
 * expiry and a crash all come out the same way.
 */
class GroupStatePublisher {
  readonly #access: SigningAccess;
  readonly #publishing = new Map<number, Promise<number>>();

  constructor(access: SigningAccess) {
    this.#access = access;
  }

  /** Publishes all that is due. */
  async catchUp(): Promise<void> {
    await this.#access.confirm();
    for (const publication of await this.#access.store.workspace.duePublications()) await this.#inTurn(publication);
  }

  /** Publishes the short lists that changed after an epoch, so that whoever changed them can read them at once. */
  async announce(after: number): Promise<void> {
    const due = await this.#access.store.workspace.duePublications();
    const first = due.filter(({ wanted }) => wanted > after).slice(0, MOST_AWAITED);
    const short = first.filter(({ scope }) => !isLong(memberListsOf(this.#access.view, scope)));
    await Promise.all(short.map((publication) => this.#inTurn(publication)));
  }

  /** One round at a time for each scope, unless the round before has shown the change. Resolves to the epoch that is shown. */
  #inTurn(first: Publication): Promise<number> {
    const { scope, wanted } = first;
    const before = this.#publishing.get(scope);
    let known = !before;
    const round = async (): Promise<number> => {
      // After another round, of this pod or of one that came first, the row is no longer as it was read.
      const rows = known ? [first] : await this.#access.store.workspace.duePublications();
      known = false;
      const due = rows.find((each) => each.scope === scope && each.done < wanted);
      return due ? this.#publish(due) : 0;
    };
    const running: Promise<number> = Promise.resolve(before?.catch(() => 0))
      .then((shown = 0) => (shown >= wanted ? shown : this.#access.inEpoch(round)))
      .finally(() => this.#publishing.get(scope) === running && this.#publishing.delete(scope));
    this.#publishing.set(scope, running);
    return running;
  }

  /** Returns the epoch that the scope's state now shows. */
  async #publish(publication: Publication): Promise<number> {
    const access = this.#access;
    const { view } = access;
    const { scope } = publication;
    if (view.epoch < publication.wanted) await access.confirm();
    const { published, dates } = await this.#published(view.channelAt(scope));
    const { epoch, time } = view;
    const channel = view.channelAt(scope);
    const lists = channel?.deleted ? NOBODY : memberListsOf(view, scope);
    const state = !channel
      ? communityState(lists)
      : channel.deleted
        ? []
        : channelState(withShownRelatives(view, channel), lists);
    const listKind = channel ? Kind.groupMembers : Kind.memberList;
    const list = published.get(listKind);
    const wasWhole = list ? !hasTag(list, PARTIAL) : !dates.has(listKind);
    const whole = wasWhole && !lists.members.partial;
    const changes = whole
      ? await changesSinceList(access, scope, rolesListed(list?.tags ?? []), lists.members.grants)
      : await changesSinceEpoch(access, publication);
    const changed = state.filter(({ kind, tags }) => !isDeepStrictEqual(tags, published.get(kind)?.tags));
    const notices = changes.flatMap((change) => (channel ? channelNotices(channel, change) : communityNotices(change)));
    const earlier = [...dates.values(), whole ? 0 : await this.#lastNoticeOf(changes, channel)];
    const created_at = Math.max(nowSeconds(), ...earlier.map((date) => date + 1));
    const events: AcceptedEvent[] = [];
    // One at a time, so that clients' signatures are checked in between.
    for (const template of [...changed, ...notices])
      events.push(await access.signToStore({ ...template, created_at }, channel));
    const pauseMs = isLong(lists) || created_at > nowSeconds() + MOST_SECONDS_AHEAD ? PAUSE_MS : 0;
    const eraseChannel = channel?.deleted ? channel.id : undefined;
    const commit = await access.store.publish(epoch, { ...publication, time, pauseMs, eraseChannel }, events);
    // This commit was not tied to an epoch, so a removal may have come before it.
    await access.confirm();
    access.committed(events, commit);
    return epoch;
  }

  /** The stored state and its dates, by kind. A list that is longer than any signed today has only a date. */
  async #published(
    channel: Channel | undefined,
  ): Promise<{ published: Map<number, StoredEvent>; dates: Map<number, number> }> {
    const filter = channel
      ? { kinds: STATE_KINDS, tags: [{ name: 'd', values: new Set([channel.id]) }], limit: STATE_KINDS.size }
      : { kinds: new Set([Kind.memberList]), limit: 1 };
    const entries = await lookUpEntries(this.#access, filter);
    const published = new Map<number, StoredEvent>();
    const short = entries.filter(({ kind, size }) => !LIST_KINDS.has(kind) || size <= LARGEST_LIST_BYTES);
    for await (const page of this.#access.store.open(short)) for (const event of page) published.set(event.kind, event);
    return { published, dates: new Map(entries.map(({ kind, createdAt }) => [kind, createdAt])) };
  }

  /** A key's newest notice says whether it is a member. Where no new list keeps their dates apart, this one must. */
  async #lastNoticeOf(changes: readonly MembershipChange[], channel: Channel | undefined): Promise<number> {
    if (changes.length === 0) return 0;
    const [last] = await lookUpEntries(this.#access, {
      kinds: new Set(channel ? [Kind.putUser, Kind.removeUser] : [Kind.memberAdded, Kind.memberRemoved]),
      authors: new Set([this.#access.view.community.self]),
      tags: [
        { name: 'p', values: new Set(changes.map(({ key }) => key)) },
        ...(channel ? [{ name: 'h', values: new Set([channel.id]) }] : []),
      ],
      since: nowSeconds(),
      limit: 1,
    });
    return last?.createdAt ?? 0;
  }
}

export const groupStateOf = attached((access: SigningAccess) => new GroupStatePublisher(access));

/** Signs the state that the command line, a crash or the passing of time has outdated. */
export async function publishDue(tenants: Tenants, shard: Shard): Promise<void> {
  const catchUp = (id: number): Promise<void> =>
    tenants.load(id).then((tenant) => tenant && groupStateOf(tenant).catchUp());
  await Promise.all((await shard.withDuePublications()).map((id) => tenants.pod.errors.guard(catchUp(id))));
}
