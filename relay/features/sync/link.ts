import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Filter } from '../../../schema/filter.ts';
import { npubOf } from '../../../schema/keys.ts';
import { SyncCursors } from '../../../subsystems/sync/index.ts';
import { publicKeyOf } from '../../../subsystems/verify/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { type ImportCounts, type Intake, noImports } from '../../core/transfer/committer.ts';
import type { TransferContext } from '../../core/transfer/context.ts';
import { SourceEvidence } from '../../core/transfer/source.ts';
import { Peer, type PeerRefusal, type PodTerms } from './peer.ts';
import { SyncPolicy } from './policy.ts';

/**
 * The other relay listed and did not send the `withheld` events, which it may keep for their parties, and the `missing`
 * ones, which it had no such reason to keep. `gaps` are seconds that paging could not finish.
 */
export type SyncCounts = ImportCounts & Record<'withheld' | 'missing' | 'gaps' | 'sent' | 'refused', number>;

export const noSync = (): SyncCounts => ({ ...noImports(), withheld: 0, missing: 0, gaps: 0, sent: 0, refused: 0 });

/** What a pod adds to a link that it keeps up. */
export interface Keeper extends PodTerms {
  readonly policy: SyncPolicy;
  /** For a link that takes one channel, whose readers the owners have agreed on. */
  readonly intake?: Intake;
  /** Rejects if the link may not go on under the present view. */
  check(): Promise<void>;
  /** Does its own work on a connection that has caught up, and resolves when the log may have more to push. */
  idle(peer: Peer, flush: () => Promise<void>): Promise<void>;
}

/** What the operator asked for. */
export interface SyncOptions {
  readonly url: string;
  readonly pull: boolean;
  readonly push: boolean;
  /** As it is sent to the other relay, and as it is read here. */
  readonly conditions: Record<string, unknown>;
  readonly filter: Filter;
  readonly gated: readonly string[];
  /** Answers the other relay's AUTH. */
  readonly secretKey: Uint8Array;
  /** Whether to start without the cursor. */
  readonly full: boolean;
  readonly keeper?: Keeper;
}

const MOST_COMPLAINTS = 100;
const REMEMBERED_IDS = { command: 200_000, pod: 5000 };

/** A community's link to another relay, which outlives any one connection. */
export class SyncLink {
  readonly context: TransferContext;
  readonly access: CommunityAccess;
  readonly options: SyncOptions;
  readonly counts: SyncCounts;
  readonly policy: SyncPolicy;
  readonly source: SourceEvidence;
  readonly cursors: SyncCursors;
  /** Its cursor's key. A link that lets other events cross starts afresh. */
  readonly name: string;
  /** Ids that came from the other relay lately, and need not go back. */
  readonly received: LRUCache<string, true>;
  readonly #pubkey: string;
  readonly #complaints = new Set<string>();

  constructor(context: TransferContext, access: CommunityAccess, options: SyncOptions, counts: SyncCounts) {
    this.context = context;
    this.access = access;
    this.cursors = new SyncCursors(access.router.writes, access.id);
    this.options = options;
    this.counts = counts;
    this.received = new LRUCache({ max: REMEMBERED_IDS[options.keeper ? 'pod' : 'command'] });
    this.policy = options.keeper?.policy ?? new SyncPolicy(access.view, options.gated, context.admission);
    this.source = new SourceEvidence(context.community.self);
    this.#pubkey = publicKeyOf(options.secretKey);
    const terms = [options.url, Object.entries(options.conditions).sort(), options.gated.toSorted(), this.#pubkey];
    this.name = hash('sha256', JSON.stringify(terms));
  }

  /** A connection that answers AUTH with the link's key. */
  connect(stop: AbortSignal): Promise<Peer> {
    const { url, secretKey, keeper } = this.options;
    return Peer.connect(url, (template) => this.context.verifier.sign(template, secretKey), stop, keeper);
  }

  /** Brings the view of access up to now. In a community that is not active, nothing would be readable. */
  async confirm(): Promise<void> {
    await this.access.confirm();
    const { state } = this.access.view.community;
    if (state !== 'active') throw new Failure(EXIT.failed, `The community is ${state}, so it does not sync.`);
    await this.options.keeper?.check();
  }

  /** Tells the operator of the first event that meets each cause. */
  complain(subject: string, cause: string): void {
    if (this.#complaints.has(cause) || this.#complaints.size === MOST_COMPLAINTS) return;
    this.#complaints.add(cause);
    this.context.report(`${subject}: ${cause}`);
  }

  /** For a request that the sync cannot go on without. */
  failure({ prefix, reason, forAccess }: PeerRefusal): Failure {
    const remedy = forAccess ? ` Ask its operator to let ${npubOf(this.#pubkey)} read.` : '';
    const status = ['rate-limited', 'error', 'closed'].includes(prefix) ? EXIT.tryLater : EXIT.failed;
    return new Failure(status, `${this.options.url} refused the sync (${reason}).${remedy}`);
  }
}
