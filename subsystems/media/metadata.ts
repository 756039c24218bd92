// Copies the parts of an image that say how it is shown, and no others. The pixels are not decoded, so none changes.
// Each function throws a RangeError if the file is damaged.
import { crc32 } from 'node:zlib';

/** `orientation` is EXIF's, of which 1 is upright. */
type Stripper = (bytes: Buffer, orientation: number) => Buffer;

const latin1 = (text: string): Buffer => Buffer.from(text, 'latin1');

function slice(bytes: Buffer, start: number, length: number): Buffer {
  if (start + length > bytes.length) throw new RangeError('The image is cut short.');
  return bytes.subarray(start, start + length);
}

/** Far more than an image has. A file of millions of empty parts would otherwise hold the thread and fill the heap. */
const MOST_PARTS = 100_000;

function* eachPart(): Generator<void> {
  for (let count = 0; count < MOST_PARTS; count++) yield;
  throw new RangeError('The image has too many parts.');
}

/** EXIF data with one field. */
function exifOf(orientation: number): Buffer {
  return Buffer.from(
    `4d4d002a000000080001011200030000000100${orientation.toString(16).padStart(2, '0')}000000000000`,
    'hex',
  );
}

const Jpeg = { scan: 0xda, end: 0xd9, jfif: 0xe0, exif: 0xe1, profile: 0xe2, adobe: 0xee } as const;

function jpegSegment(marker: number, ...data: Buffer[]): Buffer {
  const segment = Buffer.concat([Buffer.of(0xff, marker, 0, 0), ...data]);
  segment.writeUInt16BE(segment.length - 2, 2);
  return segment;
}

/** Where the next marker is. Within a scan, 0xff is followed by 0, by a restart or by more of itself. */
function nextMarker(bytes: Buffer, from: number): number {
  for (let at = from; at < bytes.length - 1; at++) {
    if (bytes[at] !== 0xff) continue;
    const next = bytes[at + 1];
    if (next !== 0 && next !== 0xff && (next < 0xd0 || next > 0xd7)) return at;
  }
  throw new RangeError('The image has no end.');
}

/** It stops at the first image's end. Phones put further images and videos after that, with metadata of their own. */
const stripJpeg: Stripper = (bytes, orientation) => {
  const jfif: Buffer[] = [];
  const parts = orientation > 1 ? [jpegSegment(Jpeg.exif, latin1('Exif\0\0'), exifOf(orientation))] : [];
  let at = nextMarker(bytes, 2);
  for (const _ of eachPart()) {
    const marker = bytes[at + 1];
    if (marker === Jpeg.end) break;
    const segment = slice(bytes, at, 2 + bytes.readUInt16BE(at + 2));
    const next = nextMarker(bytes, at + segment.length);
    const is = (wanted: number, name: string): boolean =>
      marker === wanted && segment.toString('latin1', 4, 4 + name.length) === name;
    if (marker === Jpeg.scan) parts.push(bytes.subarray(at, next));
    // JFIF's header may end in a thumbnail.
    else if (is(Jpeg.jfif, 'JFIF\0')) jfif[0] = jpegSegment(marker, slice(segment, 4, 12), Buffer.of(0, 0));
    else if (marker < Jpeg.jfif || is(Jpeg.profile, 'ICC_PROFILE\0') || is(Jpeg.adobe, 'Adobe')) parts.push(segment);
    at = next;
  }
  return Buffer.concat([bytes.subarray(0, 2), ...jfif, ...parts, Buffer.of(0xff, Jpeg.end)]);
};

const PNG_CHUNKS = new Set([
  ...['IHDR', 'PLTE', 'IDAT', 'IEND', 'tRNS', 'bKGD', 'pHYs'],
  ...['cHRM', 'gAMA', 'iCCP', 'sBIT', 'sRGB', 'cICP', 'mDCV', 'cLLI'],
  ...['acTL', 'fcTL', 'fdAT'],
]);

function pngChunk(type: string, data: Buffer): Buffer {
  const chunk = Buffer.concat([Buffer.alloc(4), latin1(type), data, Buffer.alloc(4)]);
  chunk.writeUInt32BE(data.length);
  chunk.writeUInt32BE(crc32(chunk.subarray(4, -4)), chunk.length - 4);
  return chunk;
}

const stripPng: Stripper = (bytes, orientation) => {
  const parts = [bytes.subarray(0, 8)];
  let at = 8;
  for (const _ of eachPart()) {
    const chunk = slice(bytes, at, 12 + bytes.readUInt32BE(at));
    const type = chunk.toString('latin1', 4, 8);
    if (PNG_CHUNKS.has(type)) parts.push(chunk);
    if (type === 'IHDR' && orientation > 1) parts.push(pngChunk('eXIf', exifOf(orientation)));
    if (type === 'IEND') break;
    at += chunk.length;
  }
  return Buffer.concat(parts);
};

const WEBP_CHUNKS = new Set(['VP8X', 'VP8 ', 'VP8L', 'ALPH', 'ICCP', 'ANIM', 'ANMF']);
const WebpFlag = { exif: 0x08, xmp: 0x04 } as const;

function riffChunk(type: string, ...data: Buffer[]): Buffer {
  const chunk = Buffer.concat([latin1(type), Buffer.alloc(4), ...data]);
  chunk.writeUInt32LE(chunk.length - 8, 4);
  return chunk;
}

const stripWebp: Stripper = (bytes, orientation) => {
  const parts: Buffer[] = [];
  let at = 12;
  for (const _ of eachPart()) {
    if (at >= 8 + bytes.readUInt32LE(4)) break;
    const size = bytes.readUInt32LE(at + 4);
    const chunk = slice(bytes, at, 8 + size + (size % 2));
    if (WEBP_CHUNKS.has(chunk.toString('latin1', 0, 4))) parts.push(chunk);
    at += chunk.length;
  }
  if (parts[0]?.toString('latin1', 0, 4) === 'VP8X') {
    parts[0] = Buffer.from(parts[0]);
    parts[0][8] &= ~(WebpFlag.exif | WebpFlag.xmp);
    if (orientation > 1) {
      parts[0][8] |= WebpFlag.exif;
      parts.push(riffChunk('EXIF', exifOf(orientation)));
    }
  }
  return riffChunk('RIFF', latin1('WEBP'), Buffer.concat(parts));
};

const Gif = { extension: 0x21, image: 0x2c, end: 0x3b, control: 0xf9, application: 0xff } as const;
/** The number of loops, in two spellings, and the colour profile. */
const GIF_APPLICATIONS = new Set(['NETSCAPE2.0', 'ANIMEXTS1.0', 'ICCRGBG1012']);

const paletteBytes = (flags: number): number => (flags & 0x80 ? 3 * 2 ** ((flags & 7) + 1) : 0);

const stripGif: Stripper = (bytes) => {
  const parts = [slice(bytes, 0, 13 + paletteBytes(bytes.readUInt8(10)))];
  let at = parts[0].length;
  for (const _ of eachPart()) {
    // Some encoders leave out the last byte.
    if (at === bytes.length || bytes[at] === Gif.end) break;
    const [block, label] = slice(bytes, at, 2);
    if (block !== Gif.image && block !== Gif.extension) throw new RangeError('The image has an unknown block.');
    let end = block === Gif.image ? at + 11 + paletteBytes(bytes.readUInt8(at + 9)) : at + 2;
    while (bytes.readUInt8(end) > 0) end += 1 + bytes[end];
    const shown = label === Gif.application && GIF_APPLICATIONS.has(bytes.toString('latin1', at + 3, at + 14));
    if (block === Gif.image || label === Gif.control || shown) parts.push(bytes.subarray(at, end + 1));
    at = end + 1;
  }
  return Buffer.concat([...parts, Buffer.of(Gif.end)]);
};

/** By sharp's name for the format. */
export const STRIPPERS: Readonly<Record<string, Stripper | undefined>> = {
  jpeg: stripJpeg,
  png: stripPng,
  webp: stripWebp,
  gif: stripGif,
};
