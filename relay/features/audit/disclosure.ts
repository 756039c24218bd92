import { audienceIn, scopeOf, Visibility } from '../../../schema/audience.ts';
import type { LogEntry, LoggedAct } from '../../../schema/consumer.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { Reader } from '../../core/access/reader.ts';

/** What an admin is shown of the log. The chain covers the rest too, and the relay verifies all of it for them. */
export class Disclosure {
  readonly #access: CommunityAccess;
  readonly #actor: string;
  readonly #reader: Reader;

  constructor(access: CommunityAccess, actor: string) {
    this.#access = access;
    this.#actor = actor;
    this.#reader = new Reader(access.view, [actor]);
  }

  /** An administrative act or a removal, as far as it may be shown. */
  show(logged: LogEntry): LogEntry | undefined {
    if (this.#actor === OPERATOR) return logged;
    if (logged.type === 'act') return this.#showAct(logged);
    const shown = logged.type === 'removal' && logged.kind !== Kind.report && !this.#isDirect(scopeOf(logged.audience));
    return shown ? logged : undefined;
  }

  /** Whether this number of the log may be proven. A proof holds an event's id, which whoever asks by that id has already. */
  async mayProve(seq: number, byId: boolean): Promise<boolean> {
    if (this.#actor === OPERATOR) return true;
    const { records, workspace } = this.#access.store;
    const everything = { removals: true, acts: true, erased: true, bodies: true };
    const [logged] = (await records.page(everything, seq - 1, 1, seq)).entries;
    if (logged?.type === 'erased') {
      const [former] = await workspace.formerAudiences([logged.id]);
      return !this.#isDirect(scopeOf(former?.audience ?? 0));
    }
    if (logged?.type !== 'event') return logged !== undefined && this.show(logged) !== undefined;
    const { event, audience } = logged;
    return byId ? !this.#isDirect(scopeOf(audience)) : event !== undefined && this.#reader.sees(event, audience);
  }

  #showAct(act: LoggedAct): LoggedAct | undefined {
    const { scope = 0, type, actor } = act.detail ?? {};
    if (this.#isDirect(Number(scope))) return undefined;
    // It would tell the accused who reported him.
    if (act.action === 'marked' && type === 'report' && actor !== this.#actor) return undefined;
    if (act.action !== 'channel_changed') return act;
    const channel = this.#access.view.channelAt(Number(scope));
    const readable = this.#reader.isIn(audienceIn(Number(scope), Visibility.roster), channel);
    return readable ? act : { ...act, row: null };
  }

  #isDirect(scope: number): boolean {
    const { view } = this.#access;
    return isOthersDirect(view, this.#actor, view.channelAt(scope));
  }
}
