import { isDeepStrictEqual } from 'node:util';
import type { Channel } from '../../schema/channel.ts';
import { isHex, nowSeconds } from '../../schema/event.ts';
import type { Grant } from '../../schema/grants.ts';
import { Kind } from '../../schema/kinds.ts';
import { type Draft, isStaleEpoch, type Publication, type StoredEvent } from '../../subsystems/store/index.ts';
import { membersOf } from '../access/can.ts';
import type { AccessView } from '../access/view.ts';
import { lookUp } from '../query/look-up.ts';
import type { Tenant } from '../tenants/tenant.ts';
import {
  channelNotices,
  channelState,
  communityNotices,
  communityState,
  type Move,
  rolesListed,
} from './state-events.ts';
import { withShownRelatives } from './subgroups.ts';

/** A longer list is signed off the write path, once a second at most. */
const LONGEST_SHORT_LIST = 200;
const PAUSE_MS = 1000;
/** Each version is dated after the last, so one that changes many times a second runs ahead of the clock. */
const MOST_SECONDS_AHEAD = 60;
/** A larger change at once is announced by the list alone: each notice costs a signature. */
const MOST_NOTICES = 200;
const MOST_AWAITED = 20;

const STATE_KINDS = new Set([Kind.groupMetadata, Kind.groupAdmins, Kind.groupMembers, Kind.groupRoles, Kind.groupPins]);

function movesOf(view: AccessView, scope: number, listed: Map<string, string>, members: readonly Grant[]): Move[] {
  const present = new Map(members.map((grant) => [grant.subject, grant]));
  const moved = [...new Set([...listed.keys(), ...present.keys()])].filter(
    (key) => listed.get(key) !== present.get(key)?.role,
  );
  return moved.map((key) => {
    const grant = present.get(key);
    const actor = (grant ?? view.removalOf(key, scope))?.granter;
    return { key, before: listed.get(key), grant, actor: isHex(actor, 64) ? actor : undefined };
  });
}

/**
 * Keeps the relay-signed state true. Every change of access marks its scopes as outdated, in its own transaction.
 * The herald compares what is published with the view and signs the difference, so a command, the command line, an
 * expiry and a crash all come out the same way.
 */
export class Herald {
  readonly #tenant: Tenant;
  readonly #publishing = new Map<number, Promise<number>>();

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** Publishes all that is due. */
  async catchUp(): Promise<void> {
    await this.#tenant.confirm();
    for (const publication of await this.#tenant.store.workspace.duePublications())
      await this.#inTurn(publication, false);
  }

  /** Publishes the short lists that changed after an epoch, so that whoever changed them can read them at once. */
  async announce(after: number): Promise<void> {
    const due = await this.#tenant.store.workspace.duePublications();
    const short = due.filter(({ scope, wanted }) => wanted > after && !this.#isLong(scope));
    await Promise.all(short.slice(0, MOST_AWAITED).map((publication) => this.#inTurn(publication, true)));
  }

  #isLong(scope: number): boolean {
    return this.#tenant.view.subjectsOf(scope).size > LONGEST_SHORT_LIST;
  }

  /** One round at a time for each scope. With `insist`, losing the turn means trying again, until the change is out. */
  async #inTurn(first: Publication, insist: boolean): Promise<void> {
    const { scope, wanted } = first;
    for (let due: Publication | undefined = first; due && due.done < wanted; ) {
      const running = this.#publishing.get(scope) ?? this.#publish(due).finally(() => this.#publishing.delete(scope));
      this.#publishing.set(scope, running);
      const shown = await running.catch((error: unknown) => (isStaleEpoch(error) ? 0 : Promise.reject(error)));
      if (!insist || shown >= wanted) return;
      due = (await this.#tenant.store.workspace.duePublications()).find((each) => each.scope === scope);
    }
  }

  /** Returns the epoch that the scope's state now shows. */
  async #publish(publication: Publication): Promise<number> {
    const tenant = this.#tenant;
    const { view } = tenant;
    const { scope } = publication;
    if (view.epoch < publication.wanted) await tenant.confirm();
    const published = await this.#published(view.channelAt(scope));
    const { epoch } = view;
    const channel = view.channelAt(scope);
    const members = channel?.deleted ? [] : membersOf(view, scope);
    const list = published.get(channel ? Kind.groupMembers : Kind.memberList);
    const moves = movesOf(view, scope, rolesListed(list?.tags ?? []), members);
    const shown = channel && withShownRelatives(view, channel);
    const state = shown ? (shown.deleted ? [] : channelState(shown, members)) : communityState(members);
    const templates = [
      ...state.filter(({ kind, tags }) => !isDeepStrictEqual(tags, published.get(kind)?.tags)),
      ...(moves.length > MOST_NOTICES
        ? []
        : moves.flatMap((move) => (channel ? channelNotices(channel, move) : communityNotices(move)))),
    ];
    const created_at = Math.max(nowSeconds(), ...[...published.values()].map((event) => event.created_at + 1));
    const drafts: Draft[] = [];
    // One at a time, so that clients' signatures are checked in between.
    for (const template of templates) drafts.push(await tenant.draft({ ...template, created_at }, channel));
    const pauseMs = this.#isLong(scope) || created_at > nowSeconds() + MOST_SECONDS_AHEAD ? PAUSE_MS : 0;
    const eraseChannel = channel?.deleted ? channel.id : undefined;
    const commit = await tenant.store.publish(epoch, { ...publication, pauseMs, eraseChannel }, drafts);
    // This commit was not tied to an epoch, so a removal may have come before it.
    await tenant.confirm();
    tenant.committed(drafts, commit);
    return epoch;
  }

  async #published(channel: Channel | undefined): Promise<Map<number, StoredEvent>> {
    const filter = channel
      ? { kinds: STATE_KINDS, tags: [{ name: 'd', values: new Set([channel.id]) }], limit: STATE_KINDS.size }
      : { kinds: new Set([Kind.memberList]), limit: 1 };
    return new Map((await lookUp(this.#tenant, filter)).map((event) => [event.kind, event]));
  }
}
