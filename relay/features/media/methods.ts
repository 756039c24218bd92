import { z } from 'zod';
import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import type { Limits } from '../../../schema/limits.ts';
import { chargeOf, MB, type Upload } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Change } from '../../../schema/workspace.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { Reader } from '../../core/access/reader.ts';
import { need } from '../../core/access/roles.ts';
import { checkLimit } from '../../core/management/community-methods.ts';
import { listLive } from '../../core/management/live-marks.ts';
import { change, changing, type MethodCall, method, methodFor, reading } from '../../core/management/method.ts';
import { amount, key, text } from '../../core/management/params.ts';
import { UNREPORTED } from '../groups/index.ts';
import { isReportedFrom, settleReports } from '../members/index.ts';
import { quotasOf, uploadsOf } from './keep.ts';

type ShownBlob = Pick<Upload, 'sha256' | 'size' | 'type' | 'uploaded'>;

const PAGE = 1000;
const OPERATORS = new Refusal('restricted', 'the operator took this blob down');

const sha256 = z.string().regex(/^[0-9a-f]{64}$/, 'the SHA-256 of a blob is needed');
const megabytes = amount.min(1);

/** The channels of an upload that was posted only in other people's direct channels, and of any other upload none. */
function directChannelsOf({ access: { view }, actor }: MethodCall, { audiences }: Upload): Channel[] {
  const channels = audiences.map((audience) => view.channelAt(scopeOf(audience)));
  return channels.every((channel) => isOthersDirect(view, actor, channel)) ? (channels as Channel[]) : [];
}

async function checkBannable(call: MethodCall, hash: string): Promise<Refusal | undefined> {
  const places = (await uploadsOf(call.access).copies(hash)).map((copy) => directChannelsOf(call, copy));
  if (places.length === 0 || places.some((channels) => channels.length === 0)) return undefined;
  const reported = await Promise.all(places.flat().map((channel) => isReportedFrom(call.access, channel, 'x', hash)));
  return reported.includes(true) ? undefined : UNREPORTED;
}

/** A key's uploads, newest first. */
async function* allUploads({ access }: MethodCall, owner: string, after?: string): AsyncGenerator<Upload> {
  for (let cursor = after; ; ) {
    const page = await uploadsOf(access).list(owner, { limit: PAGE, cursor });
    yield* page;
    if (page.length < PAGE) return;
    cursor = page[PAGE - 1].sha256;
  }
}

/** An upload that has been posted is listed only for those who may fetch it. */
async function listBlobs(call: MethodCall, owner: string, cursor?: string): Promise<ShownBlob[]> {
  const reader = new Reader(call.access.view, [call.actor]);
  const listed: ShownBlob[] = [];
  for await (const upload of allUploads(call, owner, cursor)) {
    if (call.actor !== OPERATOR && upload.posted && !reader.seesUpload(upload, false)) continue;
    const { sha256, size, type, uploaded } = upload;
    if (listed.push({ sha256, size, type, uploaded }) === PAGE) break;
  }
  return listed;
}

/** Bans a blob, or with no reason, lifts its ban. Either settles the reports about it. */
function decideBlob(call: MethodCall, hash: string, reason: string | null): Promise<true | Refusal> {
  const { access, actor } = call;
  return change(call, 'moderate', async () => {
    const ban = await access.store.workspace.mark('banned-blob', hash);
    if (ban?.by === OPERATOR && actor !== OPERATOR) return OPERATORS;
    const refusal = reason === null ? undefined : await checkBannable(call, hash);
    if (refusal) return refusal;
    const detail = reason === null ? null : { reason, by: actor };
    return { marks: [{ type: 'banned-blob', key: hash, detail }, ...(await settleReports(access, actor, hash))] };
  });
}

function setLimit(call: MethodCall, name: keyof Limits, value: number): Change | Refusal {
  const { settings } = call.access.view.community;
  return checkLimit(call, name, value) ?? { settings: { ...settings, limits: { ...settings.limits, [name]: value } } };
}

/** In bytes. Another key's usage leaves out the uploads that it posted only in direct channels. */
async function usageOf(call: MethodCall, owner: string | undefined): Promise<{ used: number; quota: number }> {
  const { store, view } = call.access;
  const quotas = quotasOf(view.limits);
  const quota = owner ? ((await store.workspace.mark('quota', owner))?.bytes ?? quotas.key) : quotas.community;
  let used = await uploadsOf(call.access).usage(owner);
  if (owner && owner !== call.actor && call.actor !== OPERATOR) {
    for await (const upload of allUploads(call, owner))
      if (directChannelsOf(call, upload).length > 0) used -= chargeOf(upload);
  }
  return { used, quota };
}

export const MEDIA_METHODS = {
  // The ban alone hides the blob and bars it, so a failure before the copies are dropped only delays that.
  /**
   * Deletes every copy of a blob in the community, and refuses its hash from then on.
   * @params sha256 reason
   * @who Moderators
   */
  banblob: method(z.tuple([sha256, text.optional()]), async (call, hash, reason = '') => {
    const result = await decideBlob(call, hash, reason);
    if (result === true) await uploadsOf(call.access).drop(hash);
    return result;
  }),
  /**
   * Lifts a blob's ban, and settles the reports about it.
   * @params sha256 reason
   * @who Moderators. Only the operator lifts the operator's ban.
   */
  allowblob: method(z.tuple([sha256, text.optional()]), (call, hash) => decideBlob(call, hash, null)),
  /** Lists the banned blobs. */
  listbannedblobs: reading('moderate', (call) =>
    listLive(call, 'banned-blob', '', (marks) => marks.map(({ key, detail }) => ({ sha256: key, ...detail }))),
  ),
  /** Lists up to 1,000 of a key's uploads, newest first, after the hash in `cursor`. @params key cursor */
  listblobs: methodFor('moderate', z.tuple([key, sha256.optional()]), listBlobs),
  /**
   * Gives the bytes used and the quota of a key, or of the community.
   * @params key
   * @who Moderators, and a key about itself
   */
  blobusage: method(
    z.tuple([key.optional()]),
    (call, owner) =>
      need(call.access.view, call.actor, owner === call.actor ? 'read' : 'moderate') ?? usageOf(call, owner),
  ),
  /** Sets one key's quota for uploads, or without a size returns it to the default. @params key megabytes */
  setkeyquota: changing('manage', z.tuple([key, amount.min(0).optional()]), (_, owner, mb) => ({
    marks: [
      { type: 'quota', key: owner, detail: mb === undefined ? null : { bytes: mb * MB }, about: { subject: owner } },
    ],
  })),
  /** Sets the quota of every key that has none of its own. @params megabytes */
  setdefaultkeyquota: changing('manage', z.tuple([megabytes]), (call, mb) => setLimit(call, 'maxKeyStorageMb', mb)),
  /**
   * Sets the community's quota for uploads.
   * @params megabytes
   * @who Admins to lower it, and the operator to raise it
   */
  setcommunityquota: changing('manage', z.tuple([megabytes]), (call, mb) => setLimit(call, 'maxStorageMb', mb)),
  /** Sets whether an upload's URL with its `?k=` works [without a token](media.md). @params lasting */
  setlastinglinks: changing('own', z.tuple([z.boolean()]), (call, lasting) => ({
    settings: { ...call.access.view.community.settings, lastingLinks: lasting || undefined },
  })),
};
