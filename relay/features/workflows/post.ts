import { type EventTemplate, type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { type Job, TryAgain } from '../../../schema/jobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { NOT_ACTIVE } from '../../core/access/refusals.ts';
import type { Answer } from '../../core/admission/answer.ts';
import { Sender } from '../../core/ingest/sender.ts';
import { submit } from '../../core/ingest/submission.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

/** Throws for a refusal that says nothing about the work itself, so that the job tries again. */
export function lasting(refusal: Refusal): Refusal {
  if (refusal.prefix === 'error' || refusal.prefix === 'rate-limited' || refusal === NOT_ACTIVE) {
    throw new TryAgain(refusal.cause);
  }
  return refusal;
}

function publish(tenant: Tenant, event: NostrEvent): Promise<Answer> {
  return new Promise((resolve) => {
    const { community, limits } = tenant.view;
    const refusal =
      Buffer.byteLength(serializeEvent(event)) > limits.maxMessageBytes
        ? new Refusal('invalid', `an event may be ${limits.maxMessageBytes} bytes long`)
        : submit(new Sender(tenant, { holder: tenant.holder, answered: (_, answer) => resolve(answer) }), event, [
            community.self,
          ]);
    if (refusal) resolve(refusal);
  });
}

/** Signs events once, whichever try this is, and sends them through ordinary ingest. Returns each id or refusal. */
export async function post(
  tenant: Tenant,
  job: Job,
  templates: readonly EventTemplate[],
): Promise<(string | Refusal)[]> {
  const events = await job.outbox(() => Promise.all(templates.map((template) => tenant.sign(template))));
  const answers = await Promise.all(events.map((event) => publish(tenant, event)));
  return answers.map((answer, i) => (answer instanceof Refusal ? lasting(answer) : events[i].id));
}
