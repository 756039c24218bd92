import { TABLE_SETS } from '../../ops/backup/tables.ts';

const OF_DEPLOYMENT =
  `arrivals consumer_tables leases migrations move_journal moves placements routes shard_identity shards
  timeline pods purges purged_communities`.split(/\s+/);

/** Every table that a backup leaves out, and why: the store's own, and those that features declare. */
export const LEFT_OUT: Record<string, string> = Object.assign(
  {
    communities: 'carried by `CommunityRow`',
    heads: 'carried by `CommunityRow`',
    hosts: 'given when the copy is whole',
    postings: 'derived from `events`',
    live_grants: 'a pod works it out again',
  },
  ...OF_DEPLOYMENT.map((name) => ({ [name]: "the deployment's own" })),
  ...TABLE_SETS.map(({ leftOut }) => leftOut),
);
