// What belongs to a community. Backups, moves and the rotation of the secret all work from this list, and a test fails
// when the schema has a table or a column that is not accounted for here.
import type { BlobOwner } from '../../../schema/blobs.ts';
import { IndexEntry } from '../../../schema/index-entry.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import type { Row } from './rows.ts';

/** The number that a row of `table` has in the copy, if it has been copied. */
export type Renumber = (table: string, number: number) => number | undefined;

export interface Table {
  readonly name: string;
  /** All but `community`, which the writer fills in. */
  readonly columns: readonly string[];
  /** Columns that a copy leaves to their defaults. */
  readonly fresh?: readonly string[];
  /** For a table without a `community` column: selects the rows of the community with this id. */
  readonly belongs?: (community: number) => string;
  /** A move takes it, and a backup does not. */
  readonly moveOnly?: true;
  /** Only these rows are copied. */
  readonly where?: string;
  /** Rows are never changed, and commit in the order of this indexed column, so they can be read in ranges. */
  readonly log?: string;
  /** Columns of type uuid or uuid[] that hold `Terms`. */
  readonly digests?: readonly string[];
  /** A bigint identity that others refer to. The copy takes new ones from its sequence, which needs `grant usage`. */
  readonly number?: string;
  /** Columns that hold the `number` of an earlier table, with that table's name. */
  readonly refers?: Readonly<Record<string, string>>;
  /** A column that is sealed under the deployment's secret. Rotating the secret needs the right to update it. */
  readonly sealed?: { readonly column: string; purpose(row: Row, community: BlobOwner): string };
  /** Any other change on the way in. It returns whether to keep the row. */
  readonly adjust?: (row: Row, renumber: Renumber) => boolean;
  /** What must hold for each row, which no constraint checks. It needs `log`. */
  readonly check?: string;
  /** Fills other tables from the rows just written, which it finds in `piece`. It needs `log`. */
  readonly derive?: string;
}

type Details = Omit<Table, 'name' | 'columns'>;

function table(name: string, columns: string, details: Details = {}): Table {
  return { name, columns: columns.split(' '), ...details };
}

const OF_WORKFLOW: Details = {
  belongs: (community) => `workflow in (select number from workflows where community = ${community})`,
  refers: { workflow: 'workflows' },
};

/** The key of a wake-up is its lease's number. */
function renumberWakeUp(job: Row, renumber: Renumber): boolean {
  if (job.text('type') !== 'push') return true;
  const lease = renumber('push_leases', Number(job.text('key')));
  job.set('key', Buffer.from(String(lease)));
  return lease !== undefined;
}

/** In the order of writing: a table comes after those that it refers to. */
export const TABLES: readonly Table[] = [
  table(
    'grants',
    'seq epoch subject scope role granter justification recorded since until admits sponsor kinds interest',
    { log: 'seq' },
  ),
  table('channels', 'seq number actor justification recorded state', { log: 'seq' }),
  table('marks', 'type key seq detail'),
  table('commands', 'id refused'),
  table('publications', 'scope wanted done not_before moved shown_at'),
  table('acts', 'seq at action event_id event_seq event_kind event_audience event_terms detail', {
    log: 'seq',
    digests: ['event_terms'],
  }),
  table('events', 'seq rank accepted_at kind id by_time by_kind by_author expires_at imported card terms body', {
    log: 'seq',
    digests: ['id', 'by_time', 'by_kind', 'by_author', 'terms'],
    // Communities share the statements that read entries and bodies, and a wrong size would shift a neighbour's.
    check: `length(card) = ${IndexEntry.BYTES - 8} and substring(card for 8) = int8send(seq)
      and substring(card from 19 for 4) = int4send(octet_length(body) + 1) and starts_with(body, '{"id":"')`,
    derive: 'insert into postings (rank, term, card) select rank, unnest(terms), card from piece',
  }),
  table('archived', 'seq rank accepted_at segment id author imported event_id card keeper terms scope expires_at', {
    log: 'seq',
    digests: ['id', 'author', 'keeper', 'terms'],
    check: `length(card) = ${IndexEntry.WRITTEN_BYTES} and length(event_id) = 32`,
  }),
  table('archives', 'horizon last_segment flushed', { fresh: ['reached', 'due', 'held_until', 'unfinished', 'error'] }),
  table('archive_keys', 'generation sealed', {
    sealed: { column: 'sealed', purpose: (row, { self }) => PURPOSES.archiveKey(self, row.number('generation')) },
  }),
  // A restored copy has its segments in the deployment's store, where it cannot delete its original's.
  table('archive_buckets', 'generation sealed', {
    moveOnly: true,
    sealed: { column: 'sealed', purpose: (row, { self }) => PURPOSES.archiveBucket(self, row.number('generation')) },
  }),
  table('segments', 'number generation object size index_size events bottom top stale'),
  table('segment_keys', 'number keys'),
  table('versions', 'rank address id event_id', { digests: ['address', 'id'] }),
  table('tombstones', 'until author target', { digests: ['author', 'target'] }),
  table('barred_events', 'event_id'),
  table('erasures', 'term until scope action', { digests: ['term'] }),
  table('pending_removals', 'key type target author seq until action requester', {
    fresh: ['due'],
    digests: ['requester'],
  }),
  table('redactions', 'act seq'),
  table('spent_tokens', 'sig expires_at'),
  table('cursors', 'consumer seq clearing', { fresh: ['failures', 'error'], where: "consumer <> 'search'" }),
  table('audit_entries', 'entry through size acts root hash', { log: 'through' }),
  table('audit_heads', 'entry event'),
  table('audit_unsigned', 'first last since'),
  table(
    'workflows',
    'number id name owner scope channel version enabled trigger since event event_seq hook tick deleted',
    { number: 'number', fresh: ['timeouts'] },
  ),
  table('workflow_versions', 'workflow version source definition replaced', OF_WORKFLOW),
  table('workflow_secrets', 'workflow name sealed', {
    ...OF_WORKFLOW,
    sealed: { column: 'sealed', purpose: (row) => PURPOSES.workflowSecret(row.number('workflow'), row.text('name')) },
  }),
  table('workflow_runs', 'id workflow version seq status state created ended until approval decision', {
    refers: OF_WORKFLOW.refers,
  }),
  table('uploads', 'sha256 owner object size charge type extension dim thumb_size secret open audiences uploaded'),
  table('attachments', 'sha256 owner audience portrait seq'),
  table('upload_totals', 'owner bytes'),
  table('repositories', 'owner name manifest scope label stated_at abandoned bytes'),
  table('push_leases', 'id holder name generation event seq expires sealed pending quiet_until', {
    number: 'id',
    sealed: { column: 'sealed', purpose: (row, { id }) => PURPOSES.pushDevice(id, row.text('event')) },
  }),
  table('push_terms', 'term lease kinds', { refers: { lease: 'push_leases' } }),
  table('sync_cursors', 'link pulled pushed walked'),
  table('jobs', 'type key payload due held attempt again outbox', { fresh: ['id', 'fence'], adjust: renumberWakeUp }),
];

/** Every other table, and why its rows are not copied. */
export const LEFT_OUT: Readonly<Record<string, string>> = {
  communities: 'carried by `Standing`',
  heads: 'carried by `Standing`',
  hosts: 'given when the copy is whole',
  postings: 'derived from `events`',
  live_grants: 'a pod works it out again',
  search_documents: 'its consumer builds it again',
  search_pages: 'its consumer builds it again',
  search_parts: 'its consumer builds it again',
  unowned_objects: 'names objects that are not copied',
  archive_litter: 'names objects that are not copied',
  git_litter: 'names objects that are not copied',
  usage_totals: 'counted again when it is next asked for',
  usage_spans: 'counted again when it is next asked for',
  registrations: "the deployment's own",
  hosting_tokens: "the deployment's own",
  seats: 'ends with its connection',
  arrivals: "the deployment's own",
  consumer_tables: "the deployment's own",
  leases: "the deployment's own",
  migrations: "the deployment's own",
  move_journal: "the deployment's own",
  moves: "the deployment's own",
  placements: "the deployment's own",
  routes: "the deployment's own",
  shard_identity: "the deployment's own",
  shards: "the deployment's own",
  timeline: "the deployment's own",
  pods: "the deployment's own",
  purges: "the deployment's own",
  purged_communities: "the deployment's own",
};

/** The condition that selects one community's rows. */
export function rowsOf({ belongs, where }: Table, community: number): string {
  return `${belongs?.(community) ?? `community = ${community}`} and ${where ?? true}`;
}
