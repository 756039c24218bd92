import { Kind } from '../../../schema/kinds.ts';
import { feedConsumer, feedTables } from '../../../subsystems/feed/index.ts';
import type { Feature } from '../../core/feature.ts';
import { selectOrdered } from './ordered.ts';
import { markWriterOf, wellFormedMarks } from './read-marks.ts';
import { noticeSenderOf } from './removal-notices.ts';
import { signFeed } from './unread.ts';

export const feed: Feature = {
  name: 'feed',
  tables: feedTables,
  consumers: () => [feedConsumer],
  kinds: { [Kind.readMarks]: { forGuests: true } },
  rules: [wellFormedMarks],
  ordered(tenant, requester, filters) {
    // Its notices begin no later than the first history that they could outdate.
    noticeSenderOf(tenant);
    return selectOrdered(tenant, requester, filters);
  },
  onRequest: { kind: Kind.feed, make: signFeed },
  onEphemeral(tenant, { event }) {
    if (event.kind === Kind.readMarks) markWriterOf(tenant).add(event);
    return true;
  },
  tasks: (tenants) => [
    {
      everyMs: 500,
      async onShard(shard) {
        for (const tenant of tenants.on(shard)) if (tenant.view.channels.length > 0) await noticeSenderOf(tenant)();
      },
    },
  ],
  information: () => ({ supported_extensions: ['accepted-order', 'feed'] }),
};
