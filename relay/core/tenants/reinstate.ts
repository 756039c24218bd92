import { type Channel, FLAGS } from '../../../schema/channel.ts';
import {
  type ChannelAccess,
  COMMUNITY,
  type Grant,
  levelIn,
  type NewGrant,
  OPERATOR,
  rankOfRole,
} from '../../../schema/grants.ts';
import { type Change, VIEW_MARKS } from '../../../schema/workspace.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';

const JUSTIFICATION = 'the database lost this in a failover or a restore';
const STRICTEST_FIRST = ['members', 'curated', 'open'];
const NEVER = Number.POSITIVE_INFINITY;

/** What both allow, if that is less than `present`. */
function narrowedAccess(present: ChannelAccess | null, former: ChannelAccess | null): ChannelAccess | undefined {
  if (!former || !present) return former ?? undefined;
  const write = present.write.filter((scope) => former.write.includes(scope));
  const read = [...present.read, ...present.write].filter((scope) => levelIn(former, scope) && !write.includes(scope));
  return write.length < present.write.length || read.length < present.read.length ? { read, write } : undefined;
}

/** The row that cuts `present` down to `former`, if that gave less. */
function narrowed(present: Grant, former: Grant | undefined): NewGrant | undefined {
  const { subject, scope } = present;
  if (!former) return { subject, scope, role: 'removed', justification: JUSTIFICATION };
  const lower = rankOfRole(scope, former.role) < rankOfRole(scope, present.role);
  const sooner = (former.until ?? NEVER) < (present.until ?? NEVER);
  const access = narrowedAccess(present.access, former.access);
  const kinds = present.kinds?.filter((kind) => former.kinds?.includes(kind) ?? true);
  if (!lower && !sooner && !access && kinds?.length === present.kinds?.length) return undefined;
  const terms = lower ? former : { ...present, kinds, access: access ?? present.access };
  return { ...terms, until: (sooner ? former : present).until, justification: JUSTIFICATION };
}

/** A key that has been decided on since the loss is left as it is, and so is the community's only owner. */
async function lostRestrictions(
  last: AccessView,
  { view, grants }: CommunityAccess,
  kept: number,
): Promise<NewGrant[]> {
  const former = last.withRows([...last.rows()], Math.max(last.time, view.time));
  const isSame = (scope: number): boolean =>
    view.channelAt(scope)?.id === former.channelAt(scope)?.id && !former.channelAt(scope)?.deleted;
  const lost = [...new Set([...view.subjectsOf(), ...former.subjectsOf()])].flatMap((key) => {
    const [was, is] = [former.standing(key), view.standing(key)];
    if (key === view.owner) return [];
    const scopes = view.scopesOf(key).filter(isSame);
    const roles = [...scopes, COMMUNITY].flatMap((scope) => {
      const present = view.recordedRole(key, scope);
      return (present && narrowed(present, former.recordedRole(key, scope))) ?? [];
    });
    const bars = [is.ban ? undefined : was.ban, is.timeout ? undefined : was.timeout];
    return [...roles, ...bars.flatMap((bar) => (bar?.subject === key ? { ...bar, justification: JUSTIFICATION } : []))];
  });
  const rows = await grants.rowsOf([...new Set(lost.map(({ subject }) => subject))], { seq: view.seq });
  const decided = new Set(rows.filter(({ seq }) => seq > kept).map(({ subject }) => subject));
  return lost.filter(({ subject }) => !decided.has(subject));
}

/** A deleted channel has every flag, so one that has come back is sealed, and nothing of it is erased. */
function lostFlags(former: AccessView, channel: Channel): Channel[] {
  const was = former.channelAt(channel.number);
  const flags = was?.id === channel.id && !channel.deleted ? FLAGS.filter((flag) => was[flag] && !channel[flag]) : [];
  return flags.length > 0 ? [{ ...channel, ...Object.fromEntries(flags.map((flag) => [flag, true])) }] : [];
}

/** What `former` denied and `view` allows. Nothing that `former` allowed is given back. */
async function lostDenials(former: AccessView, access: CommunityAccess, kept: number): Promise<Change> {
  const { view } = access;
  const { mode } = former.community;
  return {
    grants: await lostRestrictions(former, access, kept),
    channels: view.channels.flatMap((channel) => lostFlags(former, channel)),
    marks: VIEW_MARKS.flatMap((type) =>
      [...former.marks[type]].flatMap(([key, reason]) =>
        view.marks[type].has(key) ? [] : { type, key, detail: { reason } },
      ),
    ),
    mode: STRICTEST_FIRST.indexOf(mode) < STRICTEST_FIRST.indexOf(view.community.mode) ? mode : undefined,
    justification: JUSTIFICATION,
  };
}

/**
 * Records that the log has lost its numbers up to `seen`, and takes away again whatever access the lost commits had
 * taken away, as the view of that time shows it. Returns the last number that survived, and how much it took away.
 */
export async function reinstate(
  access: CommunityAccess,
  former: AccessView,
  seen: number,
): Promise<{ kept: number; reinstated: number }> {
  const { id, store } = access;
  const kept = await store.records.lastNumber(seen);
  let reinstated = 0;
  await access.change(OPERATOR, async () => {
    // A view from before the loss knows nothing that the database does not.
    const change = former.seq > kept ? await lostDenials(former, access, kept) : {};
    reinstated = [change.grants, change.channels, change.marks, change.mode].flat().filter(Boolean).length;
    const detail = { after: kept, through: seen, reinstated };
    return {
      ...change,
      quiet: reinstated === 0,
      along: (sql) => [recordAct(sql, id, 'history_lost', detail)],
      result: undefined,
    };
  });
  return { kept, reinstated };
}
