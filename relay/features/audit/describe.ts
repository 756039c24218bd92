import { scopeOf } from '../../../schema/audience.ts';
import type { LogEntry, LoggedAct } from '../../../schema/consumer.ts';
import { isHex, isRecord } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { MarkSubject, MarkType } from '../../../schema/workspace.ts';
import type { Listed } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { channelChange, quote, settingsChanges } from './changes.ts';
import { listOf, type Part, type Sentence, say } from './sentence.ts';

/** The fields that acts have between them. One that an earlier version recorded lacks many. */
interface Detail extends MarkSubject {
  readonly actor?: string;
  readonly role?: string;
  readonly type?: MarkType;
  readonly changed?: string[];
  readonly settings?: object;
  readonly mode?: string;
  readonly state?: string;
  readonly hosts?: string[];
  readonly count?: number;
  readonly workflow?: string;
  readonly version?: number;
}

interface Told extends Detail {
  readonly act: LoggedAct;
  readonly whom: Part;
  readonly place: Part;
  /** The mark that the act wrote, while it is still there. Its name and reason can be erased, so the log has neither. */
  readonly mark: Listed<MarkType> | undefined;
  placeOf(scope: number): Part;
}

/** Nothing, for an act that only keeps the books of another. */
type Words = (told: Told) => Sentence | undefined;

const MOST_MARKS = 2000;
const WITH_TEXT: readonly MarkType[] = ['banned-event', 'banned-blob', 'blocked-address', 'name'];
const MODES: Record<string, string> = { open: 'open to anyone', curated: 'curated', members: 'members only' };
const STATES: Record<string, string> = { active: 'reopened', suspended: 'suspended', deleted: 'closed' };

const because = (reason: unknown): Sentence => (reason ? say`. Reason: ${quote(String(reason))}` : []);
const until = (time: number | null | undefined): Sentence => (time ? say` until ${{ time }}` : []);
const reasonIn = ({ mark }: Told): Sentence => because(mark && 'reason' in mark.detail && mark.detail.reason);

const granted: Words = ({ act, actor, subject, whom, place, role }) => {
  const [justification, recorded, since, end] = (act.row?.slice(5) ?? []) as [string, number, number, number | null];
  const own = actor === subject;
  const deed =
    {
      banned: say`banned ${whom}`,
      unbanned: say`lifted the ban of ${whom}`,
      'timed-out': say`timed out ${whom}`,
      'timeout-ended': say`ended the timeout of ${whom}`,
      removed: own ? say`left ${place}` : say`removed ${whom} from ${place}`,
    }[role ?? ''] ??
    say`${own ? 'became' : say`made ${whom}`} ${/^[aeiou]/.test(role ?? '') ? 'an' : 'a'} ${role} of ${place}`;
  // The relay's own reasons say no more than the sentence does, or the row beside it.
  const reason = justification?.replace(
    /^(invite \S+ by \w+(: )?|left$|created the (channel|community)$|joined an open channel$)/,
    '',
  );
  return say`${deed}${since > recorded && say` from ${{ time: since * 1000 }}`}${until(end && end * 1000)}${because(reason)}`;
};

const invited: Words = ({ outcome, invite, whom, placeOf }) => {
  if (outcome === 'used') return say`used an invite by ${whom}`;
  if (!invite) return say`made or used an invite`;
  const { role, channels, maxUses, expires } = invite;
  const places = channels.length > 0 && say` to ${listOf(channels.map(placeOf))}`;
  const uses = maxUses
    ? ` for ${maxUses} ${role ?? 'member'}${maxUses > 1 ? 's' : ''}`
    : ` for any number of ${role ?? 'member'}s`;
  return say`made an invite${places}${uses}${expires && say`, which works${until(expires)}`}${invite.until && say`, for access${until(invite.until)}`}`;
};

const MARKED: Partial<Record<MarkType, Words>> = {
  invite: invited,
  'join-request': ({ scope, place }) => say`asked to join ${scope ? place : 'a channel'}`,
  report: () => say`filed a report`,
  'banned-event': (told) =>
    say`erased ${told.subject ? say`a post by ${told.whom} in ${told.place}` : 'an event'}${reasonIn(told)}`,
  'banned-blob': (told) => say`took down a file${reasonIn(told)}`,
  'blocked-address': (told) =>
    say`blocked ${told.mark ? `the address ${told.mark.key}` : 'an address'}${reasonIn(told)}`,
  quota: ({ whom }) => say`set the storage quota of ${whom}`,
  name: ({ whom, mark }) => say`gave ${whom} ${mark ? `the name ${quote(mark.key)}` : 'a name'}`,
  'staff-issuer': ({ subject, whom }) =>
    subject ? say`passed staff sign-in on to ${whom}` : say`set up staff sign-in`,
};

const UNMARKED: Partial<Record<MarkType, Words>> = {
  invite: () => say`revoked an invite`,
  'join-request': ({ outcome, whom, place, subject }) =>
    subject ? outcome && say`${outcome} the request of ${whom} to join ${place}` : say`decided a request to join`,
  report: () => say`closed a report`,
  'banned-event': () => say`allowed an event`,
  'banned-blob': () => say`allowed a file again`,
  'blocked-address': () => say`unblocked an address`,
  quota: ({ whom }) => say`lifted the storage quota of ${whom}`,
  name: ({ whom }) => say`freed the name of ${whom}`,
  'staff-issuer': () => say`turned staff sign-in off`,
};

const communityChanged: Words = ({ act, changed, settings, mode, state, hosts }) => {
  const deeds = [
    ...(state ? [`${STATES[state]} the community`] : []),
    ...(mode ? [`made the community ${MODES[mode]}`] : []),
    ...(hosts ? [`set the addresses to ${hosts.join(', ')}`] : []),
    ...(changed
      ? settingsChanges(changed, settings ?? {}, act.digest !== null)
      : settings
        ? ['changed the settings']
        : []),
  ];
  return deeds.length > 0 ? listOf(deeds) : undefined;
};

const onWorkflow =
  (deed: string): Words =>
  ({ workflow, scope, place }) =>
    say`${deed} ${workflow ? `the workflow ${quote(workflow)}` : 'a workflow'}${!!scope && say` in ${place}`}`;

const ACTS: Record<string, Words> = {
  granted,
  marked: (told) => (MARKED[told.type as MarkType] ?? unknownMark)(told),
  unmarked: (told) => (UNMARKED[told.type as MarkType] ?? unknownMark)(told),
  community_created: () => say`created the community`,
  community_changed: communityChanged,
  channel_changed({ act: { row, digest }, place, changed = [] }) {
    const state = row ? JSON.parse(String(row[4])) : undefined;
    return say`${channelChange(place, changed, state, digest !== null)}${because(row?.[2])}`;
  },
  events_erased: ({ count, subject, whom, place }) =>
    say`deleted ${count === 1 ? 'a post' : `${count} posts`}${subject && say` by ${whom}`} in ${place}`,
  workflow_applied: (told) => onWorkflow(told.version === 1 ? 'created' : `saved version ${told.version} of`)(told),
  workflow_deleted: onWorkflow('deleted'),
  workflow_secret_changed: onWorkflow('changed a secret of'),
  workflow_hook_rotated: onWorkflow('replaced the hook secret of'),
  workflow_resumed: onWorkflow('resumed'),
  link_added: () => say`added a link to another relay`,
  link_paused: () => say`paused a link`,
  link_resumed: () => say`resumed a link`,
  link_removed: () => say`removed a link`,
  share_offered: ({ place }) => say`offered to share ${place} with another community`,
  share_accepted: ({ place }) => say`accepted another community's offer to share ${place}`,
  share_ended: ({ place }) => say`ended a share of ${place}`,
  deletion_began: () => say`began to erase the events that match a filter`,
  deletion_finished: () => say`finished erasing the events that match a filter`,
  deletion_cancelled: () => say`stopped erasing the events that match a filter`,
  community_moved: () => say`moved the community to another shard`,
  community_restored: () => say`restored the community from a backup`,
  wallet_connected: () => say`connected a wallet`,
  wallet_disconnected: () => say`disconnected the wallet`,
  secret_rotated: () => say`replaced the deployment's secret`,
  archive_key_added: () => say`added a key to the archive`,
};

/** These are nobody's doing. */
const HAPPENINGS: Record<string, string> = {
  redacted: 'The texts of some earlier acts were erased, since a key vanished or a channel was deleted',
  timeline_began: 'The log went on in a new timeline, after a failover or a restore',
  history_lost: 'The database lost some of its newest commits',
};

function unknownMark({ type = '' as MarkType }: Told): Sentence | undefined {
  return ['name-of', 'staff', 'former-staff-key'].includes(type)
    ? undefined
    : say`changed a ${type.replaceAll('-', ' ')}`;
}

async function marksOf({ store }: CommunityAccess, log: readonly LogEntry[]): Promise<Map<number, Listed<MarkType>>> {
  const found = await Promise.all(
    WITH_TEXT.map((type) => {
      const seqs = log.flatMap((each) => (each.type === 'act' && each.detail?.type === type ? each.seq : []));
      const first = seqs.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
      return seqs.length > 0 ? store.workspace.marks(type, '', Math.min(seqs.length, MOST_MARKS), first - 1) : [];
    }),
  );
  return new Map(found.flat().map((mark) => [mark.seq, mark]));
}

/** For acts and removals that have been through `disclosureTo`: who did what to whom, where, until when and why. */
export async function describerOf(
  access: CommunityAccess,
  log: readonly LogEntry[],
  names: ReadonlyMap<string, string>,
) {
  const { view } = access;
  const marks = await marksOf(access, log);
  const banned = new Set(log.map((each) => each.type === 'act' && each.detail?.event));
  const placeOf = (scope = 0): Part =>
    scope ? { channel: view.channelAt(scope)?.id ?? String(scope) } : 'the community';
  const person = (key: string | undefined, otherwise: string): Part => (isHex(key, 64) ? { key } : otherwise);

  return (act: LogEntry): Sentence | undefined => {
    if (act.type === 'removal') {
      const follows = banned.has(act.id) || [Kind.edit, Kind.workflow].some((kind) => kind === act.kind);
      return follows ? undefined : say`An event of kind ${act.kind} in ${placeOf(scopeOf(act.audience))} was erased.`;
    }
    if (act.type !== 'act') return undefined;
    if (act.action === 'community_changed' && String(act.detail?.changed) === 'full')
      return say`The community ${isRecord(act.detail?.settings) && act.detail.settings.full ? 'ran out of storage' : 'had storage again'}.`;
    if (Object.hasOwn(HAPPENINGS, act.action)) return say`${HAPPENINGS[act.action]}.`;
    const detail: Detail = act.detail ?? {};
    const whom = person(detail.subject, detail.subject ? 'the operator' : 'someone');
    const workflow = detail.workflow && (names.get(detail.workflow) ?? detail.workflow);
    const told = { ...detail, workflow, act, whom, place: placeOf(detail.scope), placeOf, mark: marks.get(act.seq) };
    const deed = ACTS[act.action] ? ACTS[act.action](told) : say`recorded ${quote(act.action.replaceAll('_', ' '))}`;
    return deed && say`${person(detail.actor, 'The operator')} ${deed}.`;
  };
}
