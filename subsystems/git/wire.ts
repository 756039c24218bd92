import { Refusal } from '../../schema/reasons.ts';
import { isRefName, type Manifest, NO_OBJECT, type RefUpdate } from './manifest.ts';

export const MOST_REFS = 10_000;
const FLUSH = '0000';

const CAPABILITIES = 'report-status delete-refs atomic ofs-delta object-format=sha1';
const MALFORMED = new Refusal('invalid', 'this is not a git push');
const BAD_NAME = new Refusal('invalid', 'a ref needs a name that git allows, of 255 bytes at most');
const LONGEST_LINE = 2048;
/** Room for the most refs with the longest names. The updates stay in memory for as long as their push lasts. */
const MOST_UPDATE_BYTES = 4 * 1024 * 1024;

function packet(text: string): string {
  return (Buffer.byteLength(text) + 4).toString(16).padStart(4, '0') + text;
}

export function serviceHeader(service: string): string {
  return packet(`# service=${service}\n`) + FLUSH;
}

/** What a pusher is told first. It takes the manifest alone, with no pack and no process. */
export function advertiseForPush({ refs }: Manifest): string {
  const lines = Object.keys(refs)
    .sort()
    .map((ref) => `${refs[ref]} ${ref}`);
  lines[0] = `${lines[0] ?? `${NO_OBJECT} capabilities^{}`}\0${CAPABILITIES}`;
  return serviceHeader('git-receive-pack') + lines.map((line) => packet(`${line}\n`)).join('') + FLUSH;
}

/** The end of a push. A ref without a refusal has been updated. */
export function report(updates: readonly RefUpdate[], refusals: ReadonlyMap<string, Refusal>): string {
  const lines = updates.map(({ ref }) => {
    const refusal = refusals.get(ref);
    return refusal ? `ng ${ref} ${refusal.message.replace(/\s+/g, ' ').slice(0, 500)}` : `ok ${ref}`;
  });
  return ['unpack ok', ...lines].map((line) => packet(`${line}\n`)).join('') + FLUSH;
}

export function checkRefName({ ref }: RefUpdate): Refusal | undefined {
  return isRefName(ref) ? undefined : BAD_NAME;
}

/** The body of a push: its updates, and then its pack. Leaving off early does not end the source. */
export class PushBody {
  readonly updates: RefUpdate[] = [];
  atomic = false;
  readonly #source: AsyncIterator<Uint8Array>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Uint8Array>) {
    this.#source = source[Symbol.asyncIterator]();
  }

  /** Git opens a push of more than 1 MiB with a probe that has none. */
  async readUpdates(): Promise<Refusal | undefined> {
    const refs = new Set<string>();
    for (let lines = 0, bytes = 0; lines <= MOST_REFS && bytes <= MOST_UPDATE_BYTES; lines++) {
      const prefix = (await this.#take(4)) ?? '';
      if (prefix === FLUSH) return undefined;
      const length = /^[0-9a-f]{4}$/i.test(prefix) ? Number.parseInt(prefix, 16) - 4 : 0;
      if (length > LONGEST_LINE) return BAD_NAME;
      const line = length > 0 ? await this.#take(length) : undefined;
      bytes += length;
      // Where a shallow clone's history stops. The check of connectivity asks for the rest of it here.
      if (line?.startsWith('shallow ')) continue;
      const [, from, to, ref, wishes] =
        /^([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\n]+)(?:\0(.*))?\n?$/.exec(line ?? '') ?? [];
      if (!ref || refs.has(ref)) return MALFORMED;
      refs.add(ref);
      this.updates.push({ ref, from, to });
      this.atomic ||= wishes?.split(' ').includes('atomic') ?? false;
    }
    return new Refusal('invalid', `a push may name ${MOST_REFS} refs, in ${MOST_UPDATE_BYTES} bytes`);
  }

  /** What has not been read yet. It throws a refusal once that proves longer than `most` bytes. */
  async *rest(most: number): AsyncGenerator<Uint8Array> {
    for (let size = 0; this.#held.length > 0 || (await this.#more()); ) {
      const chunk = this.#held;
      this.#held = Buffer.alloc(0);
      size += chunk.length;
      if (size > most) throw new Refusal('invalid', `this push may be ${most} bytes long`);
      yield chunk;
    }
  }

  async #take(length: number): Promise<string | undefined> {
    while (this.#held.length < length) if (!(await this.#more())) return undefined;
    const text = this.#held.toString('utf8', 0, length);
    this.#held = this.#held.subarray(length);
    return text;
  }

  async #more(): Promise<boolean> {
    const { done, value } = await this.#source.next();
    if (!done) this.#held = Buffer.concat([this.#held, value]);
    return !done;
  }
}

/** Ends a fetch or a push with a message that git prints. */
export function errorPacket({ message }: Pick<Refusal, 'message'>): string {
  return packet(`ERR ${message}\n`);
}
