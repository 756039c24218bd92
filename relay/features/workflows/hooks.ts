import { Refusal } from '../../../schema/reasons.ts';
import { readBody } from '../../core/http/body.ts';
import type { Caller } from '../../core/http/caller.ts';
import { errorResponse, jsonResponse } from '../../core/transport/responses.ts';
import type { JobQueue } from '../../runtime/jobs/queue.ts';
import { RUN_HEADER } from './actions.ts';
import { digestOf, WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { readInput } from './input.ts';
import { LONGEST_INPUT, planRun } from './start.ts';

function secretOf({ headers, url }: Request): string {
  const bearer = /^Bearer (.+)/i.exec(headers.get('authorization') ?? '')?.[1];
  return headers.get('x-webhook-secret') ?? bearer ?? new URL(url).searchParams.get('secret') ?? '';
}

/** `POST /hooks/{id}`. A 202 means that the run is on disk. */
export async function postHook(caller: Caller, id: string, jobs: JobQueue): Promise<Response | Refusal> {
  const { tenant, holder, request } = caller;
  if (request.headers.has(RUN_HEADER)) return new Refusal('blocked', 'a workflow cannot set off a workflow');
  const limited = caller.spend('events');
  if (limited) return limited;
  const workflow = WORKFLOW_ID.test(id)
    ? await caller.inTurn('writes', () => workflowStoreOf(tenant).find(id))
    : undefined;
  if (workflow?.trigger.on !== 'webhook' || workflow.hook !== digestOf(secretOf(request)))
    return new Refusal('restricted', 'no hook has this id and secret');
  const body = await readBody(request, LONGEST_INPUT, holder);
  if (!body) return errorResponse(413, `invalid: a body may be ${LONGEST_INPUT} bytes long`);
  const input = caller.spend('bytes', body.length) ?? (await holder.run(() => readInput(body)));
  if (input instanceof Refusal) return input;

  await tenant.confirm();
  const run = await planRun(tenant, workflow, { key: request.headers.get('idempotency-key') ?? undefined, input });
  if (run instanceof Refusal) return run;
  await caller.inTurn('writes', () => tenant.tables.run((sql) => sql.batch(run.along(sql))));
  jobs.wake();
  return jsonResponse({ workflow_id: id, run_id: run.id }, 202);
}
