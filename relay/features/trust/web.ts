import { coalesced } from '../../../schema/batcher.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { npubOf } from '../../../schema/keys.ts';
import { FollowGraph, type ListHead, ListStore, type Reach } from '../../../subsystems/trust/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Voucher, Vouching } from '../../core/access/voucher.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { isPaid } from '../payments/index.ts';

declare module '../../../schema/community.ts' {
  interface CommunitySettings {
    /** In a curated community, keys within this many follows of a member may post. */
    trustDepth?: number;
  }
}

export const DEEPEST = 6;

const MOST_BYTES = 160 * 1024 * 1024;
/** A graph never forgets a key, so it is built anew once it has doubled, and has grown by this much besides. */
const SLACK_BYTES = 4 * 1024 * 1024;
/** How long a depth that did not fit is left alone. */
const RETRY_MS = 600_000;
const AUTHORS_AT_ONCE = 2000;
/** A few milliseconds of the socket thread. */
const PIECE_BYTES = 256 * 1024;

/** On the command line there is no pod to charge. */
type Community = CommunityAccess & Partial<Pick<Tenant, 'holder' | 'pod'>>;

interface Loaded {
  readonly graph: FollowGraph;
  /** The consumer's cursor, as far as the graph has followed it. */
  through: number | null;
  /** Its size when it was first whole. */
  firstBytes?: number;
  reach?: Reach;
}

const depthOf = ({ community: { mode, settings } }: AccessView): number =>
  mode === 'curated' ? (settings.trustDepth ?? 0) : 0;

/** One payment must not admit a crowd, so a member who bought their way in is no root. */
function isRoot(view: AccessView, key: string): boolean {
  const { class: participant, ban, role } = view.standing(key);
  return participant === 'member' && !ban && !isPaid(view, role);
}

/**
 * One community's web of trust in this process. It loads only the lists of keys that it reaches, so a stranger's lists
 * cost it nothing. It is off, or has a graph that each `refresh` brings up to the consumer's cursor and the view's epoch.
 */
class WebOfTrust implements Voucher {
  readonly refresh = coalesced(() => this.#refresh());
  readonly #access: Community;
  readonly #store: ListStore;
  #loaded: Loaded | undefined;
  #people: { epoch: number; roots: string[]; banned: string[] } | undefined;
  /** The epoch of the last walk, or none if the graph has changed since. */
  #walkedIn: number | undefined;
  #cut: { asked: number; depth: number; until: number } | undefined;
  #charged = 0;

  constructor(access: Community) {
    this.#access = access;
    this.#store = new ListStore(access.tables, access.id);
  }

  get isNeeded(): boolean {
    return depthOf(this.#access.view) > 0 || this.#loaded !== undefined;
  }

  /** How many keys it admits at each distance. */
  get counts(): readonly number[] {
    return this.#loaded?.reach?.counts ?? [];
  }

  vouchesFor(key: string): boolean {
    return this.#pathTo(key) !== undefined;
  }

  catchUp(): Promise<void> | undefined {
    const { view } = this.#access;
    return depthOf(view) > 0 && this.#walkedIn !== view.epoch ? this.refresh() : undefined;
  }

  async explain(key: string): Promise<Vouching | undefined> {
    if (depthOf(this.#access.view) === 0) return undefined;
    await this.refresh();
    const path = this.#pathTo(key);
    if (path) {
      const [member, ...rest] = path.map(npubOf);
      const chain = [...rest.map((each) => `${each}, who follows `), 'it'].join('');
      return { allowed: true, reason: `the member ${member} follows ${chain}`, path };
    }
    const depth = this.counts.length;
    const reason = this.#loaded?.reach?.isDistrusted(key)
      ? 'more members mute or report it than follow it'
      : `it is not within ${depth} ${depth === 1 ? 'follow' : 'follows'} of a member`;
    return { allowed: false, reason };
  }

  /** The path is held against the view, so a ban, a lapse or a lower depth does not wait for the next walk. */
  #pathTo(key: string): string[] | undefined {
    const { view } = this.#access;
    const path = this.#loaded?.reach?.pathTo(key);
    if (!path || this.#walkedIn === view.epoch) return path;
    const holds = path.length <= depthOf(view) && isRoot(view, path[0]);
    return holds && !path.some((each) => view.standing(each).ban) ? path : undefined;
  }

  async #refresh(): Promise<void> {
    const asked = depthOf(this.#access.view);
    if (this.#cut && (this.#cut.asked !== asked || this.#cut.until < performance.now())) {
      this.#cut = undefined;
      this.#walkedIn = undefined;
    }
    try {
      if (asked === 0) this.#loaded = undefined;
      else await this.#update();
    } finally {
      const bytes = this.#loaded?.graph.bytes ?? 0;
      this.#access.holder?.hold(bytes - this.#charged);
      this.#charged = bytes;
    }
  }

  async #update(): Promise<void> {
    const { view, pod } = this.#access;
    const before = this.#loaded;
    const worn = before && before.graph.bytes > 2 * (before.firstBytes ?? 0) + SLACK_BYTES;
    const loaded: Loaded = before && !worn ? before : { graph: new FollowGraph(), through: null };
    const { graph } = loaded;
    const { through, added, removed } = await this.#store.changes(loaded.through);
    // The table is being rebuilt. Whoever was trusted stays so meanwhile.
    if (through < (before?.through ?? 0)) return;
    const wanted = added.filter(({ author }) => graph.isLoaded(author));
    let fits = await this.#read(graph, wanted);
    const changed = removed.filter((seq) => graph.remove(seq)).length + wanted.length > 0;
    if (!changed && loaded.reach && this.#walkedIn === view.epoch) {
      loaded.through = through;
      return;
    }
    let depth = Math.min(depthOf(view), this.#cut?.depth ?? DEEPEST);
    let fitting = Math.max(0, depth - 1);
    while (fits) {
      const { epoch, roots, banned } = this.#peopleNow();
      depth = Math.min(depthOf(view), this.#cut?.depth ?? DEEPEST);
      const reach = graph.walk(roots, banned, depth);
      if (!reach.missing) {
        this.#loaded = { graph, through, reach, firstBytes: loaded.firstBytes ?? graph.bytes };
        this.#walkedIn = epoch;
        return;
      }
      fitting = reach.missing.distance;
      fits = await this.#load(graph, reach.missing.authors);
    }
    this.#loaded = undefined;
    this.#walkedIn = undefined;
    this.#access.holder?.hold(-this.#charged);
    this.#charged = 0;
    // What an older graph has left over may be all that is in the way.
    if (loaded !== before) {
      this.#cut = { asked: depthOf(view), depth: fitting, until: performance.now() + RETRY_MS };
      const text = `The web of trust of ${view.community.hosts[0]} does not fit in memory, and ends at depth ${fitting}.`;
      pod?.log.warn({ code: 'trust-cut', community: this.#access.id }, text);
    }
    return this.#update();
  }

  #peopleNow(): { epoch: number; roots: string[]; banned: string[] } {
    const { view } = this.#access;
    if (this.#people?.epoch !== view.epoch) {
      const keys = [...view.subjectsOf(COMMUNITY)];
      const banned = keys.filter((key) => view.standing(key).ban);
      this.#people = { epoch: view.epoch, roots: keys.filter((key) => isRoot(view, key)), banned };
    }
    return this.#people;
  }

  /** Like `#read`, it says whether they all fit. */
  async #load(graph: FollowGraph, authors: readonly string[]): Promise<boolean> {
    for (let at = 0; at < authors.length; at += AUTHORS_AT_ONCE) {
      const some = authors.slice(at, at + AUTHORS_AT_ONCE);
      if (!(await this.#read(graph, await this.#store.headsOf(some)))) return false;
      graph.markLoaded(some);
    }
    return true;
  }

  async #read(graph: FollowGraph, heads: readonly ListHead[]): Promise<boolean> {
    const { holder } = this.#access;
    for (let start = 0, end = 0; start < heads.length; start = end) {
      for (let bytes = 0; end < heads.length && bytes < PIECE_BYTES; end++) bytes += heads[end].bytes;
      const lists = await this.#store.read(heads.slice(start, end));
      await holder?.turn(5);
      const before = graph.bytes;
      for (const list of lists) graph.add(list);
      if (graph.bytes > MOST_BYTES || holder?.reserve(graph.bytes - before)) return false;
      this.#charged += graph.bytes - before;
    }
    return true;
  }
}

export const webOf = attached((access: Community) => new WebOfTrust(access));
