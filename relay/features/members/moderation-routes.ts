// What Buzz's moderation view reads: the lists of NIP-86, in the shapes that it expects.
import { scopeOf } from '../../../schema/audience.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { need } from '../../core/access/roles.ts';
import { type JsonHandler, withCaller } from '../../core/http/calls.ts';
import { callAsSigner } from '../../core/http/management.ts';
import type { App } from '../../core/http/slots.ts';
import { type MethodCall, reading } from '../../core/management/method.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import { longJsonResponse } from '../../core/transport/responses.ts';
import { openReports } from './reports.ts';

const dateOf = (ms: number | null | undefined): string | null => (ms ? new Date(ms).toISOString() : null);

/**
 * Gives the first page of the reports. A decided report is not kept, so all of them are open.
 * @route GET /moderation/reports
 * @who Moderators
 * @auth nip98
 * @answer reports
 */
async function reports(call: MethodCall) {
  const { access, actor } = call;
  const page = await openReports(call);
  const found = await lookUpIds(
    access,
    page.items.flatMap(({ id, report }) => [id, report]),
  );
  const events = new Map(found.map((event) => [event.id, event]));
  return page.items.map(({ id, report, reporter, pubkey, type, reason, blobs }) => {
    const target = events.get(id);
    const channel = target && access.view.channelAt(scopeOf(target.entry.audience));
    return {
      id: report,
      report_event_id: report,
      reporter_pubkey: reporter,
      target_kind: blobs ? 'blob' : id === pubkey ? 'pubkey' : 'event',
      target: id,
      channel_id: channel && !need(access.view, actor, 'read', channel) ? channel.id : null,
      report_type: type ?? 'other',
      note: reason === type ? null : reason,
      status: 'open',
      created_at: dateOf((events.get(report)?.created_at ?? 0) * 1000),
    };
  });
}

/**
 * Lists the keys that are banned or timed out.
 * @route GET /moderation/restricted
 * @who Moderators
 * @auth nip98
 * @answer restricted
 */
function restricted({ access: { view } }: MethodCall) {
  return [...view.subjectsOf(COMMUNITY)].flatMap((pubkey) => {
    const { ban, timeout } = view.standing(pubkey);
    const decision = ban ?? timeout;
    if (!decision) return [];
    return {
      pubkey,
      banned: ban !== undefined,
      ban_expires_at: dateOf(ban?.until),
      ban_reason: ban?.justification ?? null,
      muted_until: dateOf(timeout?.until),
      mute_reason: timeout?.justification ?? null,
      actor_pubkey: decision.granter,
      updated_at: dateOf(decision.recorded),
    };
  });
}

export function addModerationRoutes(app: App, pod: Pod): void {
  for (const [name, list] of Object.entries({ reports, restricted })) {
    const method = reading<Promise<object[]> | object[]>('moderate', list);
    const answer: JsonHandler = async (caller) => {
      const rows = await callAsSigner(pod, caller, method, []);
      return rows instanceof Refusal ? rows : longJsonResponse(caller.holder, rows);
    };
    app.get(`/moderation/${name}`, withCaller(answer, true));
  }
}
