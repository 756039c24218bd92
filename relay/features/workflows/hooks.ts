import { Refusal } from '../../../schema/reasons.ts';
import { readBody } from '../../core/http/body.ts';
import { RateLimiter } from '../../core/limits/rate-limiter.ts';
import type { CallBinding } from '../../core/tenants/host-binder.ts';
import { errorResponse, jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { RUN_HEADER } from './actions.ts';
import { digestOf, WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { readInput } from './input.ts';
import { LONGEST_INPUT, planRun } from './start.ts';

function secretOf({ headers, url }: Request): string {
  const bearer = /^Bearer (.+)/i.exec(headers.get('authorization') ?? '')?.[1];
  return headers.get('x-webhook-secret') ?? bearer ?? new URL(url).searchParams.get('secret') ?? '';
}

async function receive(
  { tenant, holder }: CallBinding,
  id: string,
  request: Request,
  meter: RateLimiter | undefined,
): Promise<Response | Refusal> {
  const { writes } = holder.budget.pools;
  const workflow = WORKFLOW_ID.test(id)
    ? await writes.during(holder, () => workflowStoreOf(tenant).find(id))
    : undefined;
  if (workflow?.trigger.on !== 'webhook' || workflow.hook !== digestOf(secretOf(request))) {
    return errorResponse(403, 'restricted: no hook has this id and secret');
  }
  const body = await readBody(request, LONGEST_INPUT, holder);
  if (!body) return errorResponse(413, `invalid: a body may be ${LONGEST_INPUT} bytes long`);
  const input = meter?.spend([], 'bytes', body.length) ?? (await holder.run(() => readInput(body)));
  if (input instanceof Refusal) return input;

  await tenant.confirm();
  const run = await planRun(tenant, workflow, { key: request.headers.get('idempotency-key') ?? undefined, input });
  if (run instanceof Refusal) return run;
  await writes.during(holder, () => tenant.tables.run((sql) => sql.batch(run.along(sql))));
  tenant.pod.jobs.wake();
  return jsonResponse({ workflow_id: id, run_id: run.id }, 202);
}

/** `POST /hooks/{id}`. A 202 means that the run is on disk. */
export async function postHook(binding: CallBinding, id: string, request: Request): Promise<Response> {
  const { tenant, origin } = binding;
  if (request.headers.has(RUN_HEADER)) return errorResponse(403, 'blocked: a workflow cannot set off a workflow');
  const meter = RateLimiter.of(tenant, origin.address);
  const answer = meter?.spend([], 'events') ?? (await tenant.pod.errors.guard(receive(binding, id, request, meter)));
  return answer instanceof Refusal ? refusalResponse(answer) : answer;
}
