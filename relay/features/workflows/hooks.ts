import { Refusal } from '../../../schema/reasons.ts';
import { readBody } from '../../core/http/body.ts';
import type { Caller } from '../../core/http/caller.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import { errorResponse, jsonResponse } from '../../core/transport/responses.ts';
import { RUN_HEADER } from './actions.ts';
import { WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { isSecretOf, isSignedFor } from './hook-secret.ts';
import { readHookBody } from './input.ts';
import { LONGEST_INPUT, planRun } from './start.ts';

const NO_HOOK = new Refusal('restricted', 'no hook has this id and secret');
const NOT_SIGNED = new Refusal(
  'restricted',
  'no hook has this id and signature; rotate a secret that predates signatures',
);

function secretOf({ headers, url }: Request): string {
  const bearer = /^Bearer (.+)/i.exec(headers.get('authorization') ?? '')?.[1];
  return headers.get('x-webhook-secret') ?? bearer ?? new URL(url).searchParams.get('secret') ?? '';
}

/**
 * Starts a run of a [workflow](workflows.md) that has a webhook trigger. A 202 means that the run is on disk.
 * @route POST /hooks/{id}
 * @who Whoever has the hook's secret
 * @auth hook
 * @body bytes
 */
export async function postHook(caller: Caller, id: string, { jobs, settings }: Pod): Promise<Response | Refusal> {
  const { tenant, holder, request } = caller;
  if (request.headers.has(RUN_HEADER)) return new Refusal('blocked', 'a workflow cannot set off a workflow');
  const limited = caller.spend('events');
  if (limited) return limited;
  const workflow = WORKFLOW_ID.test(id)
    ? await caller.inTurn('writes', () => workflowStoreOf(tenant).find(id))
    : undefined;
  const { headers } = request;
  const signature = headers.get('x-hub-signature-256');
  const hook = workflow?.trigger.on === 'webhook' && workflow.hook;
  const hasSecret = hook && isSecretOf(hook, secretOf(request));
  if (!workflow || !hook || !(hasSecret || signature)) return signature ? NOT_SIGNED : NO_HOOK;
  const body = await readBody(request, LONGEST_INPUT, holder);
  if (!body) return errorResponse(413, `invalid: a body may be ${LONGEST_INPUT} bytes long`);
  const spent = caller.spend('bytes', body.length);
  if (spent) return spent;
  if (!hasSecret && !isSignedFor(settings.secret as Buffer, tenant.view.community, hook, body, signature ?? ''))
    return NOT_SIGNED;
  const fields = await holder.run(() => readHookBody(body, headers.get('content-type')));
  if (fields instanceof Refusal) return fields;
  // GitHub's body does not say which event it is.
  const event = headers.get('x-github-event');
  const input = event ? { github_event: event, ...fields } : fields;
  const key = headers.get('idempotency-key') ?? (hasSecret ? null : headers.get('x-github-delivery')) ?? undefined;

  await tenant.confirm();
  const run = await planRun(tenant, workflow, { key, input });
  if (run instanceof Refusal) return run;
  await caller.inTurn('writes', () => tenant.tables.run((sql) => sql.batch(run.along(sql))));
  jobs.wake();
  return jsonResponse({ workflow_id: id, run_id: run.id }, 202);
}
