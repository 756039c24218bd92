import type { Channel } from '../../../schema/channel.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { lookUp } from '../../core/query/look-up.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';

/** For each version of a channel, the time before which it cannot have been idle for long enough. */
const deadlines = new WeakMap<Channel, number>();

/** Archives the channels that have a `ttl` and have had no event for that long. */
export async function archiveIdleChannels(access: SigningAccess): Promise<void> {
  const { view } = access;
  for (const channel of view.channels) {
    const { id, ttl, ttlFrom = 0 } = channel;
    if (!ttl || channel.archived || (deadlines.get(channel) ?? ttlFrom + ttl) > nowSeconds()) continue;
    const [newest] = await lookUp(access, {
      tags: [{ name: 'h', values: new Set([id]) }],
      until: nowSeconds(),
      limit: 1,
    });
    const deadline = Math.max(ttlFrom, newest?.created_at ?? 0) + ttl;
    deadlines.set(channel, deadline);
    if (deadline > nowSeconds()) continue;
    await access.act(OPERATOR, () => ({
      channels: [{ ...channel, archived: true }],
      justification: `idle for ${ttl} seconds`,
      idle: view.channel(id) !== channel,
      result: undefined,
    }));
  }
}
