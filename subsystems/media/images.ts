import sharp, { type Metadata } from 'sharp';
import { STRIPPERS } from './metadata.ts';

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

export type Purpose = 'thumbnail' | 'strip';

/** Bytes for each pixel of the formats that are decoded whole, and of an AVIF that is encoded again too. */
const PIXEL_BYTES: Record<string, number> = { gif: 9, webp: 5, heif: 20 };
const ENCODED_PIXEL_BYTES = 80;
/** Other images pass through this many lines at a time. */
const LINES = 1024;

/** About how much memory the work takes beside the file itself. */
export async function bytesNeeded(bytes: Buffer, purpose: Purpose): Promise<number> {
  const header = await headerOf(bytes);
  if (!header) return 0;
  const { format, width, height, channels, depth, isProgressive } = header;
  if (purpose === 'strip') return STRIPPERS[format] ? bytes.length : width * height * ENCODED_PIXEL_BYTES;
  if (format in PIXEL_BYTES) return width * height * PIXEL_BYTES[format];
  // A progressive JPEG keeps two bytes for each coefficient.
  const sample = depth !== 'uchar' || (format === 'jpeg' && isProgressive) ? 2 : 1;
  return width * (Math.min(height, LINES) + (isProgressive ? height : 0)) * channels * sample;
}

const headerOf = (bytes: Buffer): Promise<Metadata | undefined> =>
  sharp(bytes, { limitInputPixels: false })
    .metadata()
    .catch(() => undefined);

/** An image's size as it is shown, and a thumbnail unless it is damaged or has more than `maxPixels`. */
export async function readPicture(
  bytes: Buffer,
  maxPixels: number,
): Promise<{ dim: string; thumbnail?: Buffer } | undefined> {
  const header = await headerOf(bytes);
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
