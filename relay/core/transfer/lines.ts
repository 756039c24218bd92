export interface Line {
  readonly number: number;
  /** Only its beginning, if it is `tooLong`. */
  readonly bytes: Buffer;
  readonly tooLong: boolean;
  /** Why the input ends within this line. */
  readonly broken?: string;
}

const NEWLINE = 0x0a;
/** A batch becomes one commit, during which the community's live writers wait. */
const BATCH_LINES = 1000;

function describeReadError({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'Z_BUF_ERROR') return 'the gzip file is cut short here, and the rest is missing';
  return `${code?.startsWith('Z_') ? 'the gzip file is damaged' : 'the input cannot be read'} from here on (${message})`;
}

/** Splits bytes into batches of lines. Unlike `readline`, it keeps no more than about `maxBytes` of any line. */
export async function* readLines(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Line[]> {
  let number = 0;
  let pieces: Buffer[] = [];
  let length = 0;
  const add = (piece: Buffer): void => {
    if (length <= maxBytes && piece.length > 0) pieces.push(piece);
    length += piece.length;
  };
  const end = (): Line => {
    const bytes = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    const line = { number: ++number, bytes, tooLong: length > maxBytes };
    pieces = [];
    length = 0;
    return line;
  };

  try {
    for await (const chunk of chunks) {
      let batch: Line[] = [];
      let start = 0;
      for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, start)) {
        add(chunk.subarray(start, at));
        start = at + 1;
        if (batch.push(end()) < BATCH_LINES) continue;
        yield batch;
        batch = [];
      }
      add(chunk.subarray(start));
      if (batch.length > 0) yield batch;
    }
    if (length > 0) yield [end()];
  } catch (error) {
    yield [{ ...end(), broken: describeReadError(error as Error) }];
  }
}
