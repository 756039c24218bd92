import type { LoggedAct } from '../../schema/consumer.ts';
import { COMMUNITY } from '../../schema/grants.ts';
import { can } from '../core/access/can.ts';
import { isAmong, namedIn, oversees } from '../core/access/oversight.ts';
import type { AccessView } from '../core/access/view.ts';
import type { SocketSlots } from '../core/connection/slots.ts';
import { perCommunity } from '../core/feature.ts';
import { lookUpIds } from '../core/query/look-up.ts';
import type { Client } from '../core/query/subscription.ts';
import type { Tenant } from '../core/tenants/tenant.ts';

/** `standing` is the key's own, `settings` the community's, and `lists` anything else that a method lists for it. */
export type Topic = 'standing' | 'settings' | 'lists';

const LOOK_MS = 400;
const MOST_ACTS = 200;

/** It differs whenever one of a key's rows starts or ends, which need be no act. */
function standingOf(view: AccessView, key: string | undefined): string {
  if (key === undefined) return '';
  const { role, ban, timeout } = view.standing(key);
  const channels = view.scopesOf(key).map((scope) => view.holdingIn(key, scope));
  const held = channels.filter((holding) => holding?.state === 'held').map((holding) => holding?.grant);
  return [view.community.mode, ...[role, ban, timeout, ...held].map((grant) => grant?.seq)].join();
}

type Act = Pick<LoggedAct, 'action' | 'detail'>;

const filesReport = ({ action, detail }: Act): boolean => action === 'marked' && detail?.type === 'report';

function concerns(view: AccessView, key: string, act: Act): boolean {
  const { actor, subject, type, scope = COMMUNITY } = act.detail ?? {};
  if (key === actor || key === subject) return true;
  // A moderator whom it accuses must not learn when it was filed, and only its mark says who that is.
  if (filesReport(act)) return false;
  const channel = view.channelAt(Number(scope));
  // Marks are requests, invites and reports, of which a channel's readers learn nothing.
  return oversees(view, key, Number(scope)) || (!!channel && !type && !can(view, key, 'read', channel).refusal);
}

/** For each open report that was filed after this number, the keys that it accuses. */
async function accusedSince(tenant: Tenant, seq: number): Promise<string[][]> {
  const marks = await tenant.store.workspace.marks('report', '', MOST_ACTS, seq);
  const unnamed = new Map(marks.map(({ detail }) => [detail.event, detail.unnamed]));
  const reports = await lookUpIds(tenant, [...unnamed.keys()]);
  return reports.map((report) => [...namedIn(report), ...(unnamed.get(report.id) ?? [])]);
}

const judgesAny = (view: AccessView, key: string, reports: readonly string[][]): boolean =>
  reports.length > 0 && oversees(view, key, COMMUNITY) && reports.some((accused) => !isAmong(view, key, accused));

/** Tells a community's watchers what to ask for again. It follows the log, so it hears of every pod and the command line. */
class Watchers {
  readonly #tenant: Tenant;
  readonly #standings = new Map<Client, string>();
  /** Those whose access an epoch may have changed. */
  readonly #concerned = new Set<Client>();
  #timer: NodeJS.Timeout | undefined;
  #seq = 0;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  add(client: Client): void {
    const { view, confirmed } = this.#tenant;
    if (this.#standings.has(client)) return;
    this.#standings.set(client, standingOf(view, client.reader.authenticated[0]));
    if (this.#timer) return;
    this.#seq = confirmed;
    this.#wait();
  }

  delete(client: Client): void {
    this.#standings.delete(client);
    this.#concerned.delete(client);
  }

  recheck(client: Client): void {
    if (this.#standings.has(client)) this.#concerned.add(client);
  }

  #wait(): void {
    this.#timer = setTimeout(async () => {
      await this.#tenant.guard(this.#look());
      this.#timer = undefined;
      if (this.#standings.size > 0) this.#wait();
    }, LOOK_MS).unref();
  }

  async #look(): Promise<void> {
    const { view, store, confirmed, holder } = this.#tenant;
    if (confirmed === this.#seq && this.#concerned.size === 0) return;
    const found = await store.workspace.actsBetween(this.#seq, confirmed, MOST_ACTS);
    // Of more than these, anything may be among the rest.
    const acts = found.length < MOST_ACTS ? found : undefined;
    const reports = acts?.some(filesReport) ? await accusedSince(this.#tenant, this.#seq) : [];
    this.#seq = confirmed;
    if (this.#concerned.size === 0 && acts?.length === 0) return;
    const settings = !acts || acts.some(({ action }) => action === 'community_changed');
    for (const [client, before] of this.#standings) {
      await holder.turn(1);
      const [key] = client.reader.authenticated;
      const now = this.#concerned.delete(client) ? standingOf(view, key) : before;
      const lists =
        key !== undefined && (!acts || acts.some((act) => concerns(view, key, act)) || judgesAny(view, key, reports));
      const topics = [now !== before && 'standing', settings && 'settings', lists && 'lists'].filter(Boolean);
      if (topics.length === 0 || !this.#standings.has(client)) continue;
      this.#standings.set(client, now);
      client.outbox.control(JSON.stringify(['CHANGED', ...topics]));
    }
  }
}

const watchersOf = perCommunity((tenant) => new Watchers(tenant));

/** After `["WATCH"]`, a connection is sent `["CHANGED", topic…]`. That holds nothing, so a key that is kept out may watch too. */
export const WATCH: SocketSlots['verbs'] = {
  names: ['WATCH'],
  open(client) {
    const watchers = watchersOf(client.tenant);
    const stop = (): void => watchers.delete(client);
    return {
      receive: () => void watchers.add(client),
      close: stop,
      closeAll: stop,
      endAll() {},
      recheck: () => watchers.recheck(client),
    };
  },
};
