import { audienceIn, scopeOf, Visibility } from '../../../schema/audience.ts';
import type { LogEntry, LoggedAct } from '../../../schema/consumer.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { Reader } from '../../core/access/reader.ts';

/** The filter and the count of the operator's deletion may tell of conversations that staff know nothing of. */
const isOperatorsDeletion = (logged: LogEntry): boolean =>
  logged.type === 'act' && logged.action.startsWith('deletion_') && logged.detail?.actor === OPERATOR;

/** What an admin is shown of the log. The chain covers the rest too, and the relay verifies all of it for them. */
export function disclosureTo({ view, store }: CommunityAccess, actor: string) {
  const reader = new Reader(view, [actor]);
  const isDirect = (scope: number): boolean => isOthersDirect(view, actor, view.channelAt(scope));

  function showAct(act: LoggedAct): LoggedAct | undefined {
    const { scope = 0, type, actor: by } = act.detail ?? {};
    if (isDirect(Number(scope))) return undefined;
    // It would tell the accused who reported him.
    if (act.action === 'marked' && type === 'report' && by !== actor) return undefined;
    if (isOperatorsDeletion(act)) return { ...act, detail: { actor: by, deletion: act.detail?.deletion } };
    if (act.action !== 'channel_changed') return act;
    const readable = reader.isIn(audienceIn(Number(scope), Visibility.roster), view.channelAt(Number(scope)));
    if (readable) return act;
    const changed = [act.detail?.changed].flat().filter((field) => field === 'created' || field === 'deleted');
    return { ...act, detail: { actor: by, scope, changed }, row: null };
  }

  /** An administrative act or a removal, as far as it may be shown. */
  function show(logged: LogEntry): LogEntry | undefined {
    if (actor === OPERATOR) return logged;
    if (logged.type === 'act') return showAct(logged);
    const shown = logged.type === 'removal' && logged.kind !== Kind.report && !isDirect(scopeOf(logged.audience));
    return shown ? logged : undefined;
  }

  /** Whether this number of the log may be proven. A proof holds an event's id, which whoever asks by that id has already. */
  async function mayProve(seq: number, byId: boolean): Promise<boolean> {
    if (actor === OPERATOR) return true;
    const everything = { removals: true, acts: true, erased: true, bodies: true };
    const [logged] = (await store.records.page(everything, seq - 1, 1, seq)).entries;
    if (logged?.type === 'erased') {
      const [former] = await store.workspace.formerAudiences([logged.id]);
      return !isDirect(scopeOf(former?.audience ?? 0));
    }
    if (logged?.type !== 'event')
      return logged !== undefined && !isOperatorsDeletion(logged) && show(logged) !== undefined;
    const { event, audience } = logged;
    return byId ? !isDirect(scopeOf(audience)) : event !== undefined && reader.sees(event, audience);
  }

  return { show, mayProve };
}
