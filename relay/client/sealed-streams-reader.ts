// A sealed stream's reader. A frame's way:
//
//   waiting    its generation's key is being asked for. It gives up after a while.
//   opening    it is being decrypted, and is passed on in its turn unless it is forged or replayed.
import { tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { MOST_VALUES } from '../../schema/streams.ts';
import type { Client } from './client.ts';
import { sleep } from './retry.ts';
import { FRAME_COST, type Header, readHeader, unseal } from './sealed-streams-format.ts';
import { type Generation, unwrapGeneration } from './sealed-streams-keys.ts';
import { cipherOf } from './signers.ts';
import {
  type ReadStreamOptions,
  readStream,
  type StreamAddress,
  type StreamFrame,
  type StreamReader,
} from './streams.ts';

export interface SealedReaderOptions extends ReadStreamOptions {
  /** Told of each frame that is not passed on, except a copy of a conflated value that has been. */
  readonly onUnopened?: (frame: StreamFrame, cause: 'no key' | 'invalid' | 'replayed') => void;
}

interface Sealed {
  readonly frame: StreamFrame;
  readonly header: Header;
}

interface Wait {
  readonly since: number;
  /** By key if they are conflated, and otherwise by counter. */
  readonly frames: Map<string | number, Sealed>;
  /** The key events that have been tried, so that a signer is not asked about one twice. */
  readonly tried: Set<string>;
}

/** Each sender has its own bounds, so one that sends junk costs the others nothing. */
interface Sender {
  readonly generations: Map<string, Generation>;
  readonly waits: Map<string, Wait>;
  /** How far each run of its writers has come, by wrapper: the generation, and the last counter of each key. */
  readonly runs: Map<string, { serial: number; counters: Map<string, number> }>;
  bytes: number;
}

const [MOST_WAITS, MOST_GENERATIONS, MOST_BYTES] = [8, 256, 32 * 1024 * 1024];
/** A new member's key comes as soon as the writer hears of them. */
const [ASK_MS, WAIT_MS] = [250, 60_000];

/** Sets the entry as the newest, and forgets the oldest if there are too many. */
function keep<Value>(map: Map<string, Value>, name: string, value: Value, most: number): void {
  map.delete(name);
  map.set(name, value);
  if (map.size > most) map.delete(map.keys().next().value as string);
}

/** Opens one stream's frames, wherever they come from. */
export function frameOpener(
  client: Client,
  address: StreamAddress,
  onFrame: (frame: StreamFrame) => void,
  options: SealedReaderOptions,
) {
  const senders = new Map<string, Sender>();
  let turn: Promise<unknown> = Promise.resolve();
  let asking = false;
  let closed = false;
  cipherOf(client.requireSigner());

  function release(sender: Sender, { frame }: Sealed): void {
    sender.bytes -= FRAME_COST + frame.payload.length;
  }

  function beginWait(sender: Sender, sealed: Sealed): void {
    const { generation, contract, counter } = sealed.header;
    const wait = sender.waits.get(generation) ?? { since: Date.now(), frames: new Map(), tried: new Set() };
    const slot = contract === 'conflated' ? (sealed.frame.key ?? '') : counter;
    const replaced = wait.frames.get(slot);
    if (replaced) release(sender, replaced);
    wait.frames.set(slot, sealed);
    sender.waits.set(generation, wait);
    if (sender.waits.size > MOST_WAITS) endWait(sender, sender.waits.keys().next().value as string);
    if (!asking) void askForKeys();
  }

  function endWait(sender: Sender, id: string, generation?: Generation): void {
    const frames = sender.waits.get(id)?.frames.values() ?? [];
    sender.waits.delete(id);
    if (generation) keep(sender.generations, id, generation, MOST_GENERATIONS);
    for (const sealed of frames) {
      if (generation) {
        open(sender, generation, sealed);
      } else {
        release(sender, sealed);
        if (!closed) options.onUnopened?.(sealed.frame, 'no key');
      }
    }
  }

  /** One request asks for all that is missing, so no sender can spend the reader's rate limit. */
  async function askForKeys(): Promise<void> {
    asking = true;
    const { channel } = address;
    try {
      const self = await client.requireSigner().getPublicKey();
      while (!closed) {
        const waiting = [...senders].filter(([, { waits }]) => waits.size > 0);
        if (waiting.length === 0) break;
        const wanted = {
          authors: waiting.map(([key]) => key),
          '#G': waiting.flatMap(([, { waits }]) => [...waits.keys()]),
        };
        // A refusal leaves the frames waiting. If the reader has lost its grant, the stream ends too.
        const filter = { kinds: [Kind.streamKey], '#h': [channel], '#W': [self], ...wanted };
        const events = await client.queryAll(filter).catch(() => []);
        for (const [author, sender] of waiting) {
          for (const [id, { since, tried }] of [...sender.waits]) {
            const event = events.find(
              (each) => each.pubkey === author && tagValue(each, 'G') === id && !tried.has(each.id),
            );
            if (event) tried.add(event.id);
            const generation = event && (await unwrapGeneration(client, channel, event));
            if (generation || Date.now() - since > WAIT_MS) endWait(sender, id, generation);
          }
        }
        await sleep(ASK_MS);
      }
    } catch (error) {
      options.onProblem?.(error as Error);
    }
    asking = false;
  }

  function open(sender: Sender, generation: Generation, sealed: Sealed): void {
    const { frame } = sealed;
    const opened = unseal(generation.key, { ...address, sender: frame.sender, key: frame.key }, frame.payload);
    turn = turn.then(() => opened);
    // Apart from the chain, so that a listener that throws does not end it.
    void turn.then(async () => {
      const payload = await opened;
      release(sender, sealed);
      if (closed) return;
      const verdict = payload ? judge(sender, generation, sealed) : 'invalid';
      if (verdict === 'new') onFrame({ ...frame, payload: payload as Uint8Array });
      else if (verdict !== 'known') options.onUnopened?.(frame, verdict);
    });
  }

  return {
    take(frame: StreamFrame): void {
      const header = readHeader(frame.payload);
      const sender = senders.get(frame.sender) ?? {
        generations: new Map(),
        waits: new Map(),
        runs: new Map(),
        bytes: 0,
      };
      senders.set(frame.sender, sender);
      if (!header) {
        options.onUnopened?.(frame, 'invalid');
      } else if (sender.bytes >= MOST_BYTES) {
        options.onLost?.(1);
      } else {
        sender.bytes += FRAME_COST + frame.payload.length;
        const generation = sender.generations.get(header.generation);
        if (generation) open(sender, generation, { frame, header });
        else beginWait(sender, { frame: { ...frame, payload: new Uint8Array(frame.payload) }, header });
      }
    },

    close(): void {
      closed = true;
    },
  };
}

/** Once a writer's later generation has been seen, its earlier ones are over, since someone who has left holds them. */
function judge(
  { runs }: Sender,
  { wrapper, serial }: Generation,
  { frame, header }: Sealed,
): 'new' | 'known' | 'replayed' {
  const earlier = runs.get(wrapper);
  if (earlier && serial < earlier.serial) return 'replayed';
  const run = earlier?.serial === serial ? earlier : { serial, counters: new Map<string, number>() };
  // Conflated values overtake each other, and come again on each new connection.
  const conflated = header.contract === 'conflated';
  const slot = (conflated && frame.key) || '';
  const last = run.counters.get(slot) ?? -1;
  if (header.counter <= last) return conflated && header.counter === last ? 'known' : 'replayed';
  keep(run.counters, slot, header.counter, MOST_VALUES);
  keep(runs, wrapper, run, MOST_GENERATIONS);
  return 'new';
}

/** Like `readStream`, for a stream that `writeSealedStream` writes. A frame that is not sealed is never passed on. */
export async function readSealedStream(
  client: Client,
  address: StreamAddress,
  onFrame: (frame: StreamFrame) => void,
  options: SealedReaderOptions = {},
): Promise<StreamReader> {
  const opener = frameOpener(client, address, onFrame, options);
  const onEnd = (cause: Error): void => {
    opener.close();
    options.onEnd?.(cause);
  };
  const plain = await readStream(client, address, (frame) => opener.take(frame), { ...options, onEnd });
  return {
    close() {
      opener.close();
      plain.close();
    },
  };
}
