import { randomBytes } from 'node:crypto';
import type { Blobs } from '../../../schema/blobs.ts';
import type { Limits } from '../../../schema/limits.ts';
import { chargeOf, MB, thumbnailOf, type Upload } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  collectUnowned,
  describe,
  type NewUpload,
  type Obstacle,
  type Quotas,
  type Spool,
  UploadStore,
} from '../../../subsystems/media/index.ts';
import type { Shard } from '../../../subsystems/store/index.ts';
import { canUpload } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { jsonResponse } from '../../core/transport/responses.ts';
import { allowanceOf, hasRoomFor } from '../hosting/index.ts';
import { descriptorOf } from './links.ts';
import { BlossomRefusal, type BlossomRequest, NO_SUCH_BLOB } from './request.ts';

const REFUSALS: Record<Exclude<Obstacle, 'held'>, Refusal> = {
  banned: new Refusal('blocked', 'this blob was taken down'),
  key: new BlossomRefusal(413, 'this would exceed your storage quota; delete some blobs', 'restricted'),
  community: new BlossomRefusal(413, "this would exceed the community's storage quota", 'restricted'),
};

export const uploadsOf = ({ router, id }: CommunityAccess): UploadStore => new UploadStore(router, id);

export const ownCopy = async (access: CommunityAccess, owner: string, sha256: string): Promise<Upload | undefined> =>
  (await uploadsOf(access).copies(sha256, owner)).find((copy) => copy.owner === owner);

export function quotasOf(limits: Limits): Quotas {
  return { key: limits.maxKeyStorageMb * MB, community: limits.maxStorageMb * MB };
}

/** Whether the key has this blob already, or why it could not add it. */
export async function checkRoom(
  caller: BlossomRequest,
  owner: string,
  sha256: string | undefined,
  size: number,
): Promise<boolean | Refusal> {
  const { tenant } = caller;
  const obstacle = await caller.lookUp(() =>
    uploadsOf(tenant).obstacle(owner, sha256, size, quotasOf(tenant.view.limits)),
  );
  return readObstacle(obstacle ?? ((await hasRoomFor(tenant, size)) ? null : 'community'));
}

function readObstacle(obstacle: Obstacle | null): boolean | Refusal {
  return obstacle === 'held' || (obstacle !== null && REFUSALS[obstacle]);
}

/** An upload can take long, so it is decided again in the epoch in which it is recorded. */
function record(access: CommunityAccess, upload: NewUpload): Promise<boolean | Refusal> {
  const { view } = access;
  return access.inEpoch(async (epoch) => {
    const { refusal } = canUpload(view, upload.owner);
    return refusal ?? readObstacle(await uploadsOf(access).add(epoch, upload, quotasOf(view.limits)));
  });
}

async function write(caller: BlossomRequest, owner: string, spool: Spool, type?: string): Promise<boolean | Refusal> {
  const { bucket, tenant } = caller;
  const uploads = uploadsOf(tenant);
  const { description, thumbnail } = await describe(spool, type, tenant.view.limits.maxImagePixels, (work) =>
    caller.inTurn('images', work),
  );
  // No name is used twice, so collecting an old copy can never take a new one.
  const object = `media/${spool.sha256}.${randomBytes(8).toString('hex')}`;
  await caller.inTurn('writes', () => uploads.expect(object));
  let held: boolean | Refusal | undefined;
  try {
    await bucket.put(object, spool, spool.size);
    if (thumbnail) await bucket.put(thumbnailOf(object), thumbnail, thumbnail.length);
    const upload = { ...description, owner, object, secret: randomBytes(16).toString('base64url') };
    const bytes = chargeOf(upload);
    held = await allowanceOf(tenant).spend(bytes, async (room) =>
      bytes > room ? REFUSALS.community : record(tenant, upload),
    );
    return held;
  } finally {
    if (held !== false) await tenant.guard(uploads.abandon(object));
  }
}

/**
 * Makes verified bytes the key's upload, and answers with its descriptor. They are durable in the store before any row
 * names them. `original` is the hash of what was sent.
 */
export async function keep(
  caller: BlossomRequest,
  owner: string,
  spool: Spool,
  { type, original }: { type?: string; original?: string },
): Promise<Response | Refusal> {
  const known = (await checkRoom(caller, owner, spool.sha256, spool.size)) || (await write(caller, owner, spool, type));
  if (known instanceof Refusal) return known;
  const upload = await ownCopy(caller.tenant, owner, spool.sha256);
  return upload ? jsonResponse(descriptorOf(caller, upload, original), known ? 200 : 201) : NO_SUCH_BLOB;
}

/** Deletes some of the objects that no upload owns, and says whether there were any. */
export function collectMedia(shard: Shard, blobs: Blobs): Promise<boolean> {
  return collectUnowned(shard.control, (community, object) =>
    Promise.all([object, thumbnailOf(object)].map((name) => blobs.of(community).delete(name))),
  );
}
