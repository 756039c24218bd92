import { LRUCache } from 'lru-cache';
import { type EventTemplate, isRecord, nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { readFilters } from '../../../schema/filter.ts';
import { toBody } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { SigningAccess } from '../tenants/tenant.ts';
import type { Caller } from './caller.ts';
import type { HttpSlots, QueryItem } from './slots.ts';

const MOST_SECONDS_AHEAD = 60;

/** Signing is slow, and most of a page's summaries are as they were on its last reading. */
const signed = new LRUCache<string, { content: string; created_at: number; body: Buffer }>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: ({ body }) => 2 * body.length,
});

/**
 * A relay-signed answer that is not stored. Without `at`, each change is dated after the last answer with the same
 * tags, since a client keeps the newest, and a count can go down.
 */
export async function signedAnswer(
  access: SigningAccess,
  template: Omit<EventTemplate, 'created_at'>,
  at?: number,
): Promise<Buffer> {
  const name = JSON.stringify([access.view.community.self, template.kind, template.tags, at]);
  const last = signed.get(name);
  if (last?.content === template.content) return last.body;
  const now = nowSeconds();
  const created_at = at ?? Math.min(Math.max(now, (last?.created_at ?? 0) + 1), now + MOST_SECONDS_AHEAD);
  const body = toBody(serializeEvent(await access.sign({ ...template, created_at })));
  signed.set(name, { content: template.content, created_at, body });
  return body;
}

/** Reads the filters of `POST /query`. The first feature that has a view for one answers it. */
export function readQueryItems(
  features: readonly HttpSlots[],
  caller: Caller,
  inputs: readonly unknown[],
): QueryItem[] | Refusal {
  const views = features.flatMap((feature) => feature.views ?? []);
  const extra = views.flatMap(({ fields }) => fields ?? []);
  const plain = inputs.map((input) =>
    isRecord(input) ? Object.fromEntries(Object.entries(input).filter(([name]) => !extra.includes(name))) : input,
  );
  const filters = readFilters(plain, caller.tenant.view.limits, true);
  if (filters instanceof Refusal) return filters;
  const items: QueryItem[] = [];
  for (const [i, filter] of filters.entries()) {
    let item: QueryItem | Refusal | undefined;
    for (const { read } of views) item ??= read(caller, filter, inputs[i] as Record<string, unknown>);
    if (item instanceof Refusal) return item;
    items.push(item ?? { filter });
  }
  return items;
}
