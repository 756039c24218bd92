import { MOST_MARKS_AT_ONCE, marksOf } from '../../../schema/feed.ts';
import type { Matchable } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid } from '../../../schema/reasons.ts';
import { FeedStore, prefixOf, type StoredMark } from '../../../subsystems/feed/index.ts';
import { can } from '../../core/access/can.ts';
import { type Rule, Stage, WRITERS } from '../../core/admission/rule.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

/** While Postgres is slow, further marks are dropped. A client sends again those that its next feed lacks. */
const MOST_WAITING = 10_000;

const MALFORMED = invalid(`it needs from 1 to ${MOST_MARKS_AT_ONCE} tags ["read", channel, number, root?]`);

export const wellFormedMarks: Rule = {
  sources: WRITERS,
  stage: Stage.event,
  kinds: [Kind.readMarks],
  check({ event }) {
    const count = marksOf(event)?.length ?? 0;
    return count > 0 && count <= MOST_MARKS_AT_ONCE ? undefined : MALFORMED;
  },
};

/** Saves a community's marks, in one statement for all that came while the last ran. */
class MarkWriter {
  readonly #tenant: Tenant;
  readonly #waiting = new Map<string, StoredMark>();
  /** Settles once all marks so far have been written. */
  written: Promise<void> = Promise.resolve();

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** It says nothing of a channel that the key cannot read, since that would give a hidden one away. */
  add(event: Matchable): void {
    const { view } = this.#tenant;
    const { pubkey } = event;
    const idle = this.#waiting.size === 0;
    for (const { channel: id, seq, root } of marksOf(event) ?? []) {
      const channel = view.channel(id);
      if (!channel || can(view, pubkey, 'read', channel).refusal || this.#waiting.size >= MOST_WAITING) continue;
      const mark = { pubkey, scope: channel.number, thread: prefixOf(root), seq };
      const name = `${pubkey}:${mark.scope}:${mark.thread}`;
      if (seq > (this.#waiting.get(name)?.seq ?? 0)) this.#waiting.set(name, mark);
    }
    if (idle && this.#waiting.size > 0) this.written = this.written.then(() => this.#write());
  }

  async #write(): Promise<void> {
    const marks = [...this.#waiting.values()];
    this.#waiting.clear();
    await this.#tenant.guard(new FeedStore(this.#tenant.tables, this.#tenant.id).mark(marks));
  }
}

export const markWriterOf = perCommunity((tenant) => new MarkWriter(tenant));
