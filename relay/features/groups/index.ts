import type { Feature } from '../../core/feature.ts';
import { archiveIdleChannels } from './idle.ts';
import { asksWhoIsIn, substituteLists } from './partial-lists.ts';
import { groupStateOf, publishDue } from './state-publisher.ts';

export const groups: Feature = {
  name: 'groups',
  afterAct: (tenant, epoch) => groupStateOf(tenant).announce(epoch),
  substitutes: (tenant, requester, filters) =>
    filters.some(asksWhoIsIn) ? substituteLists(tenant, requester, filters) : undefined,
  tasks: (tenants) => [
    { everyMs: 500, onShard: (shard) => publishDue(tenants, shard) },
    { everyMs: 500, onShard: (shard) => archiveIdleChannels(tenants.on(shard)) },
  ],
};
