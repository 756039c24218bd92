import { DamagedSegment, type Segment, type SegmentEntry } from '../../schema/archive.ts';
import { InflatedBlock, Packer } from './block.ts';
import { type BlockEnd, Contents } from './contents.ts';

// A segment is blocks of compressed events, and then its table of contents. Each of these parts is
// sealed by itself, so that one can be read without the others. Nothing in the object is in the clear but their nonces.

/** AES-256-GCM under one generation's key. `unseal` throws unless it is given what `seal` made, for that purpose. */
export interface SegmentCipher {
  seal(plain: Uint8Array, purpose: string): Buffer;
  unseal(sealed: Uint8Array, purpose: string): Buffer;
}

/** What a segment is known by before it is written. */
export type Identity = Omit<Segment, 'size' | 'indexSize'>;

const SUITE = 'meridian-segment-2/AES-256-GCM/deflate';
/** Of text. A longer block would be a little smaller, and slower to take one event from. */
const BLOCK_BYTES = 32 * 1024;

/** The object's name is new at each rewrite, so an earlier version of the same segment does not pass either. */
function purposeOf({ self, generation, number, object }: Identity, part: number | 'contents'): string {
  return JSON.stringify([SUITE, self, generation, number, object, part]);
}

/** The entries are highest sort key first. */
export async function encode(
  cipher: SegmentCipher,
  identity: Identity,
  entries: readonly SegmentEntry[],
): Promise<{ segment: Segment; bytes: Buffer }> {
  const texts = entries.map(({ text }) => text.toString('latin1'));
  const packer = new Packer(texts);
  const parts: Buffer[] = [];
  const ends: BlockEnd[] = [];
  for (let end = 0, bytes = 0; end < entries.length; ) {
    const start = end;
    for (let size = 0; end < entries.length && size < BLOCK_BYTES; end++) size += entries[end].text.length;
    const part = cipher.seal(await packer.pack(texts.slice(start, end)), purposeOf(identity, parts.length));
    parts.push(part);
    bytes += part.length;
    ends.push({ entries: end, bytes });
  }
  const contents = cipher.seal(Contents.write(entries, ends, packer.shared), purposeOf(identity, 'contents'));
  const bytes = Buffer.concat([...parts, contents]);
  return { segment: { ...identity, size: bytes.length, indexSize: contents.length }, bytes };
}

function unlessDamaged<T>(segment: Segment, read: () => T): T {
  try {
    return read();
  } catch {
    throw new DamagedSegment(segment, 'was altered or swapped');
  }
}

export function decodeContents(cipher: SegmentCipher, segment: Segment, part: Buffer): Contents {
  return unlessDamaged(segment, () => new Contents(cipher.unseal(part, purposeOf(segment, 'contents'))));
}

/** One block. `bytes` are the object's from `offset` on. */
export function decodeBlock(
  cipher: SegmentCipher,
  segment: Segment,
  contents: Contents,
  block: number,
  bytes: Buffer,
  offset: number,
): InflatedBlock {
  return unlessDamaged(segment, () => {
    const [from, to] = [contents.end(block - 1), contents.end(block)];
    const part = bytes.subarray(from.bytes - offset, to.bytes - offset);
    const opened = new InflatedBlock(cipher.unseal(part, purposeOf(segment, block)), contents.shared);
    if (opened.count !== to.entries - from.entries) throw new RangeError('The block has another number of events.');
    return opened;
  });
}

/** Every entry of a whole object, each with its keys in order. */
export function decode(cipher: SegmentCipher, segment: Segment, bytes: Buffer): SegmentEntry[] {
  const contents = decodeContents(cipher, segment, bytes.subarray(segment.size - segment.indexSize));
  const blocks = Array.from({ length: contents.blocks }, (_, n) => decodeBlock(cipher, segment, contents, n, bytes, 0));
  const texts = blocks.flatMap((block) =>
    Array.from({ length: block.count }, (_, i) => block.text(i, contents.shared)),
  );
  const keys = contents.keys();
  return texts.map((text, position) => ({ ...contents.entryAt(position), keys: keys[position], text }));
}
