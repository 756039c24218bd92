import { nesting } from '../../../schema/json.ts';

const [NEWLINE, SPACE, QUOTE, COMMA, OPEN, BACKSLASH, CLOSE] = Buffer.from('\n ",[\\]');

/** Rewrites JSON arrays as a line for each element, in chunks of the same sizes. Whoever reads the lines checks them. */
export async function* arraysToLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let inArray = false;
  let inString = false;
  let escaped = false;
  /** Within an element. */
  let depth = 0;

  function rewrite(byte: number): number {
    if (inString) {
      inString = escaped || byte !== QUOTE;
      escaped = !escaped && byte === BACKSLASH;
      return byte;
    }
    if (byte === NEWLINE) return inArray ? SPACE : byte;
    if (depth === 0 && byte === (inArray ? CLOSE : OPEN)) {
      inArray = !inArray;
      return inArray ? SPACE : NEWLINE;
    }
    if (depth === 0 && byte === COMMA) return NEWLINE;
    inString = byte === QUOTE;
    depth = Math.max(0, depth + nesting(byte));
    return byte;
  }

  for await (const chunk of chunks) {
    const lines = Buffer.allocUnsafe(chunk.length);
    for (let at = 0; at < chunk.length; at++) lines[at] = rewrite(chunk[at]);
    yield lines;
  }
  if (inArray) throw new Error('the JSON array is not closed');
}
