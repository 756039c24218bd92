import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { OPERATOR } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Queries, Statement } from '../../../schema/sql.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { type Link, LinkStore, type NewLink } from '../../../subsystems/links/index.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { admissionOf } from '../../core/admission/admission.ts';
import { readRelayUrl } from '../../core/command-line/parsers.ts';
import { changing, type MethodCall, method, reading } from '../../core/management/method.ts';
import { optional } from '../../core/management/params.ts';
import { GATED_NAME } from '../sync/index.ts';
import {
  channelsNamed,
  checkAddress,
  checkLink,
  checkRoom,
  isShare,
  KEEP,
  keptHere,
  MOST_LINKS,
  notOnward,
} from './terms.ts';

const URL_NEEDED = "a relay's URL, such as wss://relay.example.com, without a password, is needed";
const LONGEST_FILTER = 100_000;
const NO_LINK = invalid('there is no such link');

export const relayUrl = z
  .string(URL_NEEDED)
  .max(2000)
  .includes('://', { error: URL_NEEDED })
  .transform((text) => readRelayUrl(text)?.href)
  .pipe(z.string(URL_NEEDED));
const linkId = z.string().regex(/^[\w.-]{1,64}$/, 'a name of up to 64 letters, digits, dots and dashes is needed');
const terms = {
  name: linkId,
  direction: z.enum(['pull', 'push', 'both']),
  filter: z.record(z.string(), z.unknown()).refine((filter) => JSON.stringify(filter).length <= LONGEST_FILTER),
  gated: z.array(z.string().regex(GATED_NAME, 'community, private, channels or channel:ID is needed')).max(1000),
};
const wanted = z.strictObject(terms).partial().extend({ url: relayUrl });

export const wake = (sql: Queries, community: number, id: string): Statement =>
  enqueue(sql, [{ community, type: KEEP, key: id }]);

const isoOf = (time: number | null): string | null => (time === null ? null : new Date(time).toISOString());

/** How a link or a shared channel is doing. An error may name an event that an owner may not read. */
export function statusOf(actor: string, { state, lag, received, error, errorAt, author, created }: Link) {
  const running = state !== 'paused' && state !== 'ended';
  const told = actor === OPERATOR || error === null ? error : error.replace(/event [0-9a-f]{64}/g, 'an event');
  const failure = { error: told, error_at: error === null ? null : isoOf(errorAt) };
  return { state, lag: running ? lag : null, received, ...failure, author, created_at: isoOf(created) as string };
}

function isClosedTo(view: AccessView, actor: string, name: string): boolean {
  const channel = view.channel(name);
  return !channel || need(view, actor, 'read', channel) !== undefined;
}

/** A path may hold a token. A link's author is no exception, since any owner becomes that by resuming it. */
export const urlShown = (actor: string, url: string): string => (actor === OPERATOR ? url : new URL(url).origin);

/** A filter may name what an owner may not read. */
function shown({ access: { view }, actor }: MethodCall, link: Link) {
  const { id, url, direction, filter, gated, sent } = link;
  const full = { id, url: urlShown(actor, url), direction, filter, gated, sent, ...statusOf(actor, link) };
  if (actor === OPERATOR) return full;
  const named = [...channelsNamed(link), ...[filter['#h'] ?? []].flat().map(String)];
  const discreet = gated.includes('private') || named.some((name) => isOthersDirect(view, actor, view.channel(name)));
  const error = full.error && (discreet ? 'ask whoever added it' : full.error);
  const closed = gated.includes('channels') || named.some((name) => isClosedTo(view, actor, name));
  return {
    ...full,
    error,
    filter: discreet || closed ? {} : filter,
    gated: discreet ? ['private'] : gated,
  };
}

function checkTerms(call: MethodCall, link: NewLink | Link, links: readonly Link[]): Refusal | undefined {
  const { view } = call.access;
  const filter = checkAddress(link, call.settings) ?? checkLink(view, admissionOf(call.features), link);
  if (filter instanceof Refusal) return filter;
  const sent = link.direction === 'pull' ? [] : channelsNamed(link).map((id) => view.channel(id)?.number);
  const origin = keptHere(links).find(({ channel }) => sent.includes(channel));
  return origin && notOnward(origin);
}

const termsOf = ({ url, direction, filter, gated }: NewLink, anySince: boolean): string =>
  JSON.stringify([
    url,
    direction,
    Object.entries(filter)
      .filter(([name]) => !anySince || name !== 'since')
      .sort(),
    gated.toSorted(),
  ]);

const sinceOf = ({ filter }: NewLink): number => Number(filter.since ?? 0);

/** Adds them all or none. One that is there already is left as it is. */
function add(call: MethodCall, list: readonly z.output<typeof wanted>[], anySince: boolean) {
  const { access, actor } = call;
  const store = new LinkStore(access);
  return call.act(async () => {
    const refusal = need(access.view, actor, 'own');
    if (refusal) return refusal;
    const links = await store.list();
    const added: NewLink[] = [];
    const result: { id: string; added: boolean }[] = [];
    for (const { name, url, direction = 'pull', filter = {}, gated = [] } of list) {
      const id = name ?? randomBytes(4).toString('hex');
      const link: NewLink = {
        id,
        url,
        direction,
        filter,
        gated,
        author: actor,
        state: 'starting',
        checked: access.confirmed,
      };
      const objection = checkTerms(call, link, links);
      if (objection) return anySince ? new Refusal(objection.prefix, `the link ${id}: ${objection.cause}`) : objection;
      const others = [...links.filter((each) => !isShare(each)), ...added];
      const alike = others.filter((other) => termsOf(other, anySince) === termsOf(link, anySince));
      // An import dates each link's `since` by the clock, so one that began earlier stands for it.
      const same = alike.find((other) => sinceOf(other) <= sinceOf(link));
      if (!same && alike.some((other) => other.id === id))
        return new Refusal('duplicate', `the link ${id} is there, but leaves earlier events alone; remove it first`);
      if (!same && [...links, ...added].some((other) => other.id === id))
        return new Refusal('duplicate', `another link is named ${id}`);
      if (!same) added.push(link);
      result.push({ id: (same ?? link).id, added: !same });
    }
    const along = (sql: Queries): Statement[] =>
      added.flatMap((link) => [
        store.add(sql, link),
        wake(sql, access.id, link.id),
        recordAct(sql, access.id, 'link_added', { actor, direction: link.direction }),
      ]);
    return checkRoom(links, added.length) ?? { along, idle: added.length === 0, result };
  });
}

/** A method that changes one link. The new epoch tells its keeper. */
const onLink = (
  action: string,
  plan: (call: MethodCall, link: Link, links: Link[]) => ((store: LinkStore, sql: Queries) => Statement[]) | Refusal,
) =>
  changing('own', z.tuple([linkId]), async (call, id) => {
    const store = new LinkStore(call.access);
    const links = await store.list();
    const link = links.find((each) => each.id === id && !isShare(each));
    const planned = link ? plan(call, link, links) : NO_LINK;
    if (planned instanceof Refusal) return planned;
    return { along: (sql) => [...planned(store, sql), recordAct(sql, call.access.id, action, { actor: call.actor })] };
  });

export const LINK_METHODS = {
  /**
   * Stores a [link](links.md) to another relay. One with the same terms is not added twice.
   * @params url options
   * @who Owners
   */
  addlink: method(z.tuple([relayUrl, optional(terms)]), async (call, url, options) => {
    const result = await add(call, [{ ...options, url }], false);
    return result instanceof Refusal ? result : result[0];
  }),
  /**
   * Adds several links, or none of them. One is not added if another differs from it only by an earlier `since`.
   * @params links
   * @who Owners
   */
  importlinks: method(z.tuple([z.array(wanted).max(MOST_LINKS)]), (call, list) => add(call, list, true)),
  /** Lists the links, with the state, lag and last error of each. */
  listlinks: reading('own', async (call) =>
    (await new LinkStore(call.access).list()).filter((link) => !isShare(link)).map((link) => shown(call, link)),
  ),
  /**
   * Stops a link until it is resumed.
   * @params name
   */
  pauselink: onLink('link_paused', (_, { id }) => (store, sql) => [store.stop(sql, id, 'paused', null)]),
  /**
   * Starts a paused link, or retries a failing one now. From then on it runs by the caller's right.
   * @params name
   */
  resumelink: onLink('link_resumed', (call, link, links) => {
    const { access, actor } = call;
    if (link.author === OPERATOR && actor !== OPERATOR)
      return new Refusal('restricted', 'only the operator resumes a link that the operator added');
    const refusal = checkTerms(call, { ...link, author: actor }, links);
    return (
      refusal ?? ((store, sql) => [store.resume(sql, link.id, actor, access.confirmed), wake(sql, access.id, link.id)])
    );
  }),
  /**
   * Stops a link and forgets it. The events that it brought stay.
   * @params name
   */
  removelink: onLink('link_removed', (_, { id }) => (store, sql) => [store.remove(sql, id)]),
};
