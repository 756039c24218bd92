import sharp from 'sharp';
import { STRIPPERS } from './metadata.ts';

export interface Picture {
  readonly dim: string;
  readonly thumbnail?: Buffer;
}

const THUMBNAIL_PIXELS = 320;
const DECODE_SECONDS = 10;
const AVIF = { quality: 80, effort: 0 };

// Chat has the other cores, and no image is seen twice.
sharp.concurrency(1);
sharp.cache(false);
// Users' bytes reach these decoders alone: none that follows links, as SVG's does.
sharp.block({ operation: ['VipsForeignLoad'] });
sharp.unblock({
  operation: ['Jpeg', 'Png', 'Webp', 'Nsgif', 'Heif'].map((format) => `VipsForeignLoad${format}Buffer`),
});

/** An image's size as it is shown, and a thumbnail unless it is damaged or has more than `maxPixels`. */
export async function readPicture(bytes: Buffer, maxPixels: number): Promise<Picture | undefined> {
  const header = await sharp(bytes, { limitInputPixels: false })
    .metadata()
    .catch(() => undefined);
  if (!header) return undefined;
  const thumbnail = await sharp(bytes, { limitInputPixels: maxPixels, autoOrient: true })
    .resize(THUMBNAIL_PIXELS, THUMBNAIL_PIXELS, { fit: 'inside', withoutEnlargement: true })
    .webp()
    .timeout({ seconds: DECODE_SECONDS })
    .toBuffer()
    .catch(() => undefined);
  return { dim: `${header.autoOrient.width}x${header.autoOrient.height}`, thumbnail };
}

/** The same image without its metadata. It rejects if the image is damaged, or cannot be encoded again. */
export async function stripPicture(bytes: Buffer, maxPixels: number): Promise<Buffer> {
  const { format, orientation = 1 } = await sharp(bytes, { limitInputPixels: false }).metadata();
  const stripper = STRIPPERS[format];
  if (stripper) return stripper(bytes, orientation);
  // An AVIF's parts refer to each other by offset, so it is encoded again. That would keep one frame of a sequence.
  if (bytes.subarray(0, bytes.readUInt32BE(0)).includes('avis')) throw new RangeError('The image is animated.');
  return sharp(bytes, { limitInputPixels: maxPixels, autoOrient: true })
    .keepIccProfile()
    .avif(AVIF)
    .timeout({ seconds: DECODE_SECONDS })
    .toBuffer();
}
