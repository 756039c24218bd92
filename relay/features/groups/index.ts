import type { Shard } from '../../../subsystems/store/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addChannelCommands } from './cli.ts';
import { COMMANDS } from './commands.ts';
import { archiveIdleChannels } from './idle.ts';
import { GROUP_METHODS } from './methods.ts';
import { asksWhoIsIn, substituteLists } from './partial-lists.ts';
import { RULES } from './rules.ts';
import { groupStateOf, publishDue } from './state-publisher.ts';
import { GROUP_VIEWS } from './views.ts';

export { checkDirect, directId, openWith } from './direct.ts';
export { checkErasable, UNREPORTED } from './erasable.ts';
export { applyMetadata } from './metadata.ts';

export const groups: Feature<typeof GROUP_METHODS> = {
  name: 'groups',
  rules: RULES,
  commands: COMMANDS,
  afterAct: (tenant, epoch) => groupStateOf(tenant).announce(epoch),
  substitutes: (filters) =>
    filters.some(asksWhoIsIn) ? (tenant, requester) => substituteLists(tenant, requester, filters) : undefined,
  tasks(tenants) {
    const archiveIdle = async (shard: Shard): Promise<void> => {
      for (const tenant of tenants.on(shard)) await archiveIdleChannels(tenant);
    };
    return [
      { everyMs: 500, onShard: (shard) => publishDue(tenants, shard) },
      { everyMs: 500, onShard: archiveIdle },
    ];
  },
  methods: GROUP_METHODS,
  views: GROUP_VIEWS,
  cli: addChannelCommands,
  information: () => ({
    supported_nips: [29],
    supported_extensions: ['top-level', 'mentions'],
    nip29: { subgroups: true },
  }),
};
