import {
  Audience,
  audienceIn,
  audienceOfRecipient,
  COMMUNITY_STAFF,
  scopeOf,
  Visibility,
} from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, isHex, type NostrEvent, serializeEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Mark } from '../../../schema/workspace.ts';
import { UploadStore } from '../../../subsystems/media/index.ts';
import type { AcceptedEvent, Listed, StoredEvent } from '../../../subsystems/store/index.ts';
import { asAccepted } from '../../core/access/accepted-event.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { isAmong, namedIn } from '../../core/access/oversight.ts';
import { Reader } from '../../core/access/reader.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { channelOf } from '../../core/admission/placement.ts';
import type { Command } from '../../core/commands/command.ts';
import { listLive, type Show } from '../../core/management/live-marks.ts';
import type { MethodCall, Page } from '../../core/management/method.ts';
import { lookUp, lookUpIds } from '../../core/query/look-up.ts';

export type Report = ReturnType<typeof showReport>;

type Filed = Pick<NostrEvent, 'id' | 'pubkey' | 'tags'>;

/** Each costs a query. */
const MOST_BLOBS_READ = 20;

export function reported({ tags }: Filed, name: 'x' | 'e' | 'p'): string[] | undefined {
  return tags.find((tag) => tag[0] === name && isHex(tag[1], 64));
}

export function queueKey(report: Filed): string | undefined {
  const target = reported(report, 'x') ?? reported(report, 'e') ?? reported(report, 'p');
  return target && `${target[1]}-${report.id}`;
}

async function targetsIn(access: CommunityAccess, report: Filed) {
  const hashes = tagValues(report, 'x').filter((hash) => isHex(hash, 64));
  const copies = await Promise.all(
    hashes.slice(0, MOST_BLOBS_READ).map((hash) => new UploadStore(access.router, access.id).copies(hash)),
  );
  return { events: await lookUpIds(access, tagValues(report, 'e')), uploads: copies.flat() };
}

/** Those who wrote or uploaded what a report is about, and whom its tags leave out. */
async function unnamedIn(
  access: CommunityAccess,
  report: Filed,
  targets?: Awaited<ReturnType<typeof targetsIn>>,
): Promise<string[]> {
  const { events, uploads } = targets ?? (await targetsIn(access, report));
  const owners = uploads.map(({ owner }) => owner);
  const keys = new Set([...events.map((event) => authorOf(event, access.view.community.self)), ...owners]);
  for (const key of [...namedIn(report), report.pubkey]) keys.delete(key);
  return [...keys];
}

async function accuses(access: CommunityAccess, key: string, report: Filed, unnamed?: string[]): Promise<boolean> {
  const accused = [...namedIn(report), ...(unnamed ?? (await unnamedIn(access, report)))];
  return key !== report.pubkey && isAmong(access.view, key, accused);
}

export async function isAccused(access: CommunityAccess, key: string, report: Filed): Promise<boolean> {
  const mark = await access.store.workspace.mark('report', queueKey(report) ?? '');
  return accuses(access, key, report, mark?.unnamed);
}

/** Whether one of a channel's own people has reported an event or a blob. */
export async function isReportedFrom(
  access: CommunityAccess,
  channel: Channel,
  name: 'e' | 'x',
  id: string,
): Promise<boolean> {
  const authors = new Set(await access.grants.subjects({ scopes: [channel.number] }));
  const filter = { kinds: new Set([Kind.report]), authors, tags: [{ name, values: new Set([id]) }], limit: 1 };
  return (await lookUp(access, filter)).length > 0;
}

/**
 * A reader withholds a report from the keys that it names. It cannot know of the others, so the report goes to the
 * first set of moderators that has none of them, or else to its author alone. The queue has it in any case.
 */
function asConfidential(view: AccessView, event: NostrEvent, unnamed: string[], channel?: Channel): AcceptedEvent {
  const isClear = (scope: number): boolean =>
    !unnamed.some((key) => new Reader(view, [key]).isIn(audienceIn(scope, Visibility.staff), view.channelAt(scope)));
  if (channel && !channel.deleted && isClear(channel.number))
    return asAccepted(event, serializeEvent(event), view, channel);
  const audience = isClear(COMMUNITY) ? COMMUNITY_STAFF : audienceOfRecipient(event.pubkey);
  return { ...asAccepted(event, serializeEvent(event), view, undefined), audience };
}

/** NIP-56. The report is stored as an event, and waits in the queue under what it reports. */
export const fileReport: Command = async ({ tenant, view, event, references }) => {
  const key = queueKey(event);
  if (!key) return invalid('a report needs a p, an e or an x tag');
  const channel = channelOf(event, view, references);
  if (channel instanceof Refusal) return channel;
  const targets = await targetsIn(tenant, event);
  const unnamed = await unnamedIn(tenant, event, targets);
  const plain = asAccepted(event, serializeEvent(event), view, channel);
  const isPublic =
    plain.audience === Audience.everyone &&
    targets.events.every(({ entry }) => entry.audience >= Audience.everyone) &&
    targets.uploads.every((upload) => tenant.anonymous.seesUpload(upload, false));
  const accepted = isPublic ? plain : asConfidential(view, event, unnamed, channel);
  const reporter = new Reader(view, [event.pubkey]);
  const shared = hasTag(event, 'share') && targets.events.every((each) => reporter.sees(each, each.entry.audience));
  const mark: Mark = { type: 'report', key, detail: { event: event.id, unnamed, shared } };
  return { marks: [mark], events: [accepted], quiet: true, result: '' };
};

/** The reports behind some marks, oldest first. One that its author deleted is left out. */
async function reportsOf(access: CommunityAccess, marks: readonly Listed<'report'>[]): Promise<StoredEvent[]> {
  const ids = marks.map(({ detail }) => detail.event);
  const found = new Map((await lookUpIds(access, ids)).map((report) => [report.id, report]));
  return ids.flatMap((id) => found.get(id) ?? []);
}

/** The marks of the reports that a moderator may see and decide: all but those that accuse them. */
async function decidableBy(access: CommunityAccess, actor: string, marks: Listed<'report'>[]): Promise<StoredEvent[]> {
  const unnamed = new Map(marks.map(({ detail }) => [detail.event, detail.unnamed]));
  const reports = await reportsOf(access, marks);
  const accusing = await Promise.all(reports.map((report) => accuses(access, actor, report, unnamed.get(report.id))));
  return reports.filter((_, i) => !accusing[i]);
}

/** Every open report whose key has this prefix and that `pick` keeps, for an act that must miss none. */
const allReports = async (access: CommunityAccess, prefix: string, pick: Show<'report', StoredEvent>) =>
  (await listLive({ access }, 'report', prefix, pick, Number.POSITIVE_INFINITY)).items;

/** The oldest reports that nobody has decided. */
export function openReports(call: MethodCall): Promise<Page<Report>> {
  return listLive(call, 'report', '', async (marks) =>
    (await decidableBy(call.access, call.actor, marks)).map(showReport),
  );
}

/** `id` is what is reported: a blob's hash, or else an event's id, or else a key. */
function showReport(stored: StoredEvent) {
  const event = stored.parse();
  const [note, person] = [reported(event, 'x') ?? reported(event, 'e'), reported(event, 'p')];
  const [, id, type = person?.[2] ?? null] = (note ?? person) as string[];
  return {
    id,
    reason: event.content || (type ?? ''),
    type,
    pubkey: person?.[1] ?? null,
    reporter: event.pubkey,
    report: event.id,
    blobs: reported(event, 'x') && tagValues(event, 'x'),
  };
}

/** Moves a channel's open reports to the community's moderators, so that deleting the channel does not erase them. */
export async function moveReportsOut(
  access: CommunityAccess,
  channel: Channel,
): Promise<{ erase: string[]; events: AcceptedEvent[] }> {
  const inside = { kinds: new Set([Kind.report]), tags: [{ name: 'h', values: new Set([channel.id]) }], limit: 1 };
  if ((await lookUp(access, inside)).length === 0) return { erase: [], events: [] };
  const reports = await allReports(access, '', async (marks) =>
    (await reportsOf(access, marks)).filter(({ entry }) => scopeOf(entry.audience) === channel.number),
  );
  const events = await Promise.all(
    reports.map(async (report) => asConfidential(access.view, report.parse(), await unnamedIn(access, report))),
  );
  return { erase: reports.map(({ id }) => id), events };
}

/** Takes one report out of the queue. A ban or a deletion that goes with it is a command of its own. */
export const resolveReport: Command = async ({ tenant, view, event, actor }) => {
  const refusal = need(view, actor, 'moderate');
  if (refusal) return refusal;
  const [report] = await lookUpIds(tenant, [tagValue(event, 'report') ?? '']);
  const key = report?.kind === Kind.report && !(await isAccused(tenant, actor, report)) && queueKey(report);
  return key
    ? { marks: [{ type: 'report', key, detail: null }], quiet: true, result: '' }
    : invalid('its report tag must name a report that is yours to decide');
};

/** Takes the reports about a blob, an event or a key out of the queue. Those that accuse the actor stay. */
export async function settleReports(access: CommunityAccess, actor: string, id: string): Promise<Mark[]> {
  const reports = await allReports(access, `${id}-`, (marks) => decidableBy(access, actor, marks));
  return reports.map((report) => ({ type: 'report', key: `${id}-${report.id}`, detail: null }));
}
