import { type EventTemplate, type NostrEvent, tagValue } from '../../../schema/event.ts';
import { type Job, TryAgain } from '../../../schema/jobs.ts';
import { authorOf, isRunHistory, isWorkflowOutput } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { NOT_ACTIVE } from '../../core/access/refusals.ts';
import type { Answer } from '../../core/admission/admission.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import { type Rule, Stage } from '../../core/admission/rule.ts';
import { type Answered, Sender } from '../../core/ingest/submission.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

/** Throws for a refusal that says nothing about the work itself, so that the job tries again. */
export function throwIfTemporary(refusal: Refusal): Refusal {
  if (refusal.prefix === 'error' || refusal.prefix === 'rate-limited' || refusal === NOT_ACTIVE) {
    throw new TryAgain(refusal.cause);
  }
  return refusal;
}

/** A post may have waited in its job's outbox while the community was suspended or the channel deleted. */
export const inLiveChannel: Rule = {
  sources: ['workflow', 'consumer'],
  stage: Stage.event,
  check({ event, view }) {
    if (view.community.state !== 'active') return NOT_ACTIVE;
    return isWorkflowOutput(event) && view.channel(tagValue(event, 'h') ?? '')?.deleted !== false
      ? NO_SUCH_CHANNEL
      : undefined;
  },
};

/** A run's history needs none of its owner's access, since it has to tell of an owner who was refused. */
function publish(tenant: Tenant, event: NostrEvent): Promise<Answer> {
  return new Promise((resolve) => {
    const client: Answered = { holder: tenant.holder, answered: (_, answer) => resolve(answer) };
    const sender = new Sender(tenant, client, isRunHistory(event.kind) ? 'consumer' : 'workflow');
    const refusal = sender.submit(event, [authorOf(event, tenant.view.community.self)]);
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
  return answers.map((answer, i) => (answer instanceof Refusal ? throwIfTemporary(answer) : events[i].id));
}
