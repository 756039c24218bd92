import type { FileTypeResult } from 'file-type';
import { getExtension } from 'hono/utils/mime';
import { type Description, LARGEST_IMAGE } from '../../schema/media.ts';
import type * as Images from './images.ts';
import type { Spool, SpoolFault } from './spool.ts';
import { declaredType, isRaster, UNKNOWN_TYPE } from './types.ts';

const SNIFFED_BYTES = 4100;
/** An image may take this share of what its payer could get, so that it fits beside the ordinary load. */
const ROOM = 0.8;

/** Gives work on an image its turn. */
export type InTurn = <T>(work: () => Promise<T>) => Promise<T>;

/** Charges the image's memory, or throws the refusal. `work` is told whether the pod could ever decode it. */
async function withImage<T>(
  spool: Spool,
  purpose: Images.Purpose,
  work: (library: typeof Images, bytes: Buffer, fits: boolean) => Promise<T>,
): Promise<T> {
  const { payer, size } = spool;
  let held = 0;
  const reserve = (bytes: number): void => {
    const refusal = payer.reserve(bytes);
    if (refusal) throw refusal;
    held += bytes;
  };
  try {
    const library = await import('./images.ts');
    reserve(size);
    const bytes = await spool.read(0, size);
    const needed = await library.bytesNeeded(bytes, purpose);
    const fits = size + needed < ROOM * payer.mostBytes;
    if (fits) reserve(needed);
    return await work(library, bytes, fits);
  } finally {
    payer.hold(-held);
  }
}

const isReadable = ({ size, payer }: Spool): boolean => size <= Math.min(LARGEST_IMAGE, ROOM * payer.mostBytes);

async function sniff(spool: Spool): Promise<FileTypeResult | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  return fileTypeFromBuffer(await spool.read(0, SNIFFED_BYTES)).catch(() => undefined);
}

/** Fills `stripped` with an image less its metadata, or says why it cannot. */
export async function strip(
  spool: Spool,
  stripped: Spool,
  maxPixels: number,
  inTurn: InTurn,
): Promise<'unsupported' | 'damaged' | SpoolFault | undefined> {
  if (!isRaster((await sniff(spool))?.mime ?? '')) return 'unsupported';
  if (!isReadable(spool)) return 'too-large';
  return inTurn(() =>
    withImage(spool, 'strip', async ({ stripPicture }, bytes, fits) => {
      if (!fits) return 'too-large';
      const image = await stripPicture(bytes, maxPixels).catch(() => undefined);
      return image ? stripped.fill([image], LARGEST_IMAGE) : 'damaged';
    }),
  );
}

/** The type is the declared one, or else the one that the first bytes show. Each library is loaded on first use. */
export async function describe(
  spool: Spool,
  contentType: string | undefined,
  maxPixels: number,
  inTurn: InTurn,
): Promise<{ description: Description; thumbnail: Buffer | undefined }> {
  const { sha256, size } = spool;
  const sniffed = await sniff(spool);
  const type = declaredType(contentType) ?? declaredType(sniffed?.mime) ?? UNKNOWN_TYPE;
  const extension = (sniffed?.mime === type ? undefined : getExtension(type)) ?? sniffed?.ext ?? 'bin';
  const picture =
    sniffed && isRaster(sniffed.mime) && isReadable(spool)
      ? await inTurn(() =>
          withImage(spool, 'thumbnail', ({ readPicture }, bytes, fits) => readPicture(bytes, fits ? maxPixels : 1)),
        )
      : undefined;
  const { dim = null, thumbnail } = picture ?? {};
  return { description: { sha256, size, type, extension, dim, thumbSize: thumbnail?.length ?? null }, thumbnail };
}
