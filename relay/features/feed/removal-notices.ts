import { isContents, scopeOf } from '../../../schema/audience.ts';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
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
class RemovalNotices {
  readonly #tenant: Tenant;
  #through: number;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
    this.#through = this.#head;
  }

  get #head(): number {
    return Math.max(this.#tenant.confirmed, this.#tenant.feed.head);
  }

  async send(): Promise<void> {
    const tenant = this.#tenant;
    const head = this.#head;
    if (head > this.#through && tenant.feed.index.isAskedFor(Kind.removalNotice)) {
      const removals = await new FeedStore(tenant.router.reads, tenant.id).removals(this.#through, head, AT_ONCE);
      const tags = new Map<number, string[][]>();
      for (const { id, audience } of removals.filter((each) => isContents(each.audience))) {
        if (!tags.has(audience)) tags.set(audience, []);
        tags.get(audience)?.push(['e', id]);
      }
      if (tags.size > 0) await tenant.confirm();
      for (const [audience, removed] of tags) await this.#publish(audience, removed);
      this.#through = removals[AT_ONCE - 1]?.seq ?? head;
    } else {
      this.#through = head;
    }
  }

  async #publish(audience: number, removed: string[][]): Promise<void> {
    const tenant = this.#tenant;
    const channel = tenant.view.channelAt(scopeOf(audience));
    if (!channel || channel.deleted) return;
    const tags = [['h', channel.id], ...removed];
    const event = await tenant.sign({ kind: Kind.removalNotice, tags, content: '', created_at: nowSeconds() });
    tenant.feed.publish([{ event, seq: 0, audience, body: toBody(serializeEvent(event)) }], undefined);
  }
}

export const removalNoticesOf = perCommunity((tenant) => new RemovalNotices(tenant));
