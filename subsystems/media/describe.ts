import type { FileTypeResult } from 'file-type';
import { getExtension } from 'hono/utils/mime';
import { type Description, LARGEST_IMAGE } from '../../schema/media.ts';
import type * as Images from './images.ts';
import type { Spool, SpoolFault } from './spool.ts';
import { Turns } from './turns.ts';
import { declaredType, isRaster, UNKNOWN_TYPE } from './types.ts';

const SNIFFED_BYTES = 4100;

/** Images take turns, so that a pod's memory holds one at a time. */
const decoder = new Turns();
let images = 0;

function withImage<T>(spool: Spool, work: (library: typeof Images, bytes: Buffer) => Promise<T>): Promise<T> {
  return decoder.take(images++, async () => work(await import('./images.ts'), await spool.read(0, spool.size)));
}

async function sniff(spool: Spool): Promise<FileTypeResult | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  return fileTypeFromBuffer(await spool.read(0, SNIFFED_BYTES)).catch(() => undefined);
}

/** Fills `stripped` with an image less its metadata, or says why it cannot. */
export async function strip(
  spool: Spool,
  stripped: Spool,
  maxPixels: number,
): Promise<'unsupported' | 'damaged' | SpoolFault | undefined> {
  if (!isRaster((await sniff(spool))?.mime ?? '')) return 'unsupported';
  if (spool.size > LARGEST_IMAGE) return 'too-large';
  return withImage(spool, async ({ stripPicture }, bytes) => {
    const image = await stripPicture(bytes, maxPixels).catch(() => undefined);
    return image ? stripped.fill([image], LARGEST_IMAGE) : 'damaged';
  });
}

/** The type is the declared one, or else the one that the first bytes show. Each library is loaded on first use. */
export async function describe(
  spool: Spool,
  contentType: string | undefined,
  maxPixels: number,
): Promise<{ description: Description; thumbnail: Buffer | undefined }> {
  const { sha256, size } = spool;
  const sniffed = await sniff(spool);
  const type = declaredType(contentType) ?? declaredType(sniffed?.mime) ?? UNKNOWN_TYPE;
  const extension = (sniffed?.mime === type ? undefined : getExtension(type)) ?? sniffed?.ext ?? 'bin';
  const picture =
    sniffed && isRaster(sniffed.mime) && size <= LARGEST_IMAGE
      ? await withImage(spool, ({ readPicture }, bytes) => readPicture(bytes, maxPixels))
      : undefined;
  const { dim = null, thumbnail } = picture ?? {};
  return { description: { sha256, size, type, extension, dim, thumbSize: thumbnail?.length ?? null }, thumbnail };
}
