// The former name, which cluster/link.ts still uses.
export type { Delivery as LiveFeed } from './delivery.ts';
