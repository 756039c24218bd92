import { isContents, scopeOf } from '../../../schema/audience.ts';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { groupBy } from '../../../schema/group-by.ts';
import { Kind } from '../../../schema/kinds.ts';
import { toBody } from '../../../schema/messages.ts';
import { FeedStore } from '../../../subsystems/feed/index.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

const AT_ONCE = 1000;

/**
 * Tells a pod's own subscribers what was removed from their channels. A ban, an expiry or the operator removes an event
 * without another that says so. Each pod reads the log for itself, and only while someone asks for the notices' kind.
 */
function noticeSender(tenant: Tenant) {
  let through = headNow();

  function headNow(): number {
    return Math.max(tenant.confirmed, tenant.delivery.head);
  }

  async function publish(audience: number, removed: readonly { id: string }[]): Promise<void> {
    const channel = tenant.view.channelAt(scopeOf(audience));
    if (!channel || channel.deleted) return;
    const tags = [['h', channel.id], ...removed.map(({ id }) => ['e', id])];
    const event = await tenant.sign({ kind: Kind.removalNotice, tags, content: '', created_at: nowSeconds() });
    tenant.delivery.publish([{ event, seq: 0, audience, body: toBody(serializeEvent(event)) }], undefined);
  }

  return async (): Promise<void> => {
    const head = headNow();
    if (head > through && tenant.delivery.index.isAskedFor(Kind.removalNotice)) {
      const removals = await new FeedStore(tenant.router.reads, tenant.id).removals(through, head, AT_ONCE);
      const contents = removals.filter(({ audience }) => isContents(audience));
      const byAudience = groupBy(contents, ({ audience }) => audience);
      if (byAudience.size > 0) await tenant.confirm();
      for (const [audience, removed] of byAudience) await publish(audience, removed);
      through = removals[AT_ONCE - 1]?.seq ?? head;
    } else {
      through = head;
    }
  };
}

export const noticeSenderOf = perCommunity(noticeSender);
