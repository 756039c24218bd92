import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  BATCH_HEADER_BYTES,
  type Contract,
  holdsFrames,
  MOST_BATCH_BYTES,
  MOST_BATCH_FRAMES,
  MOST_STREAMS_A_SOCKET,
  readBatchHeader,
  type StreamNotice,
  type StreamRequest,
} from '../../../schema/streams.ts';
import { UNAVAILABLE } from '../../core/access/refusals.ts';
import type { Binding } from '../../core/connection/binding.ts';
import type { Socket } from '../../core/transport/transport.ts';
import { checkStream, type Use } from './access.ts';
import { directoryOf } from './directory.ts';
import { FrameSocket } from './frame-socket.ts';
import { frameCounts } from './metrics.ts';
import { checkName, readRequest } from './protocol.ts';
import type { Reader, Run, Stream, Writer } from './stream.ts';

type OpenRequest = Extract<StreamRequest, { type: Use }>;

/** One of a socket's ids. It has its stream from when it is admitted, and is `open` once the client has been told. */
interface Handle extends Reader, Writer {
  readonly id: number;
  readonly use: Use;
  stream: Stream | undefined;
  open: boolean;
  /** For a reader: the frames that it has lost and not been told of, and the version of the values that it has. */
  untold: number;
  version: number;
}

/** A remote signer may need a person's approval. */
const LIMITS = { authSeconds: 30, mostUnreadBytes: 4 * 1024 * 1024 };
/** Volatile frames are dropped for a reader that has left this much unread. */
const MOST_UNREAD_BYTES = 1024 * 1024;
/** Values are taken a little at a time, so that they are still the newest when they leave. */
const VALUES_UNREAD_BYTES = 64 * 1024;
/** Making and sending a page takes as long as this many more bytes would. */
const MESSAGE_COST_BYTES = 512;
/** A handle, with a stream and its topics that may be there for it alone. */
const HANDLE_BYTES = 4096;

const TOO_MANY = new Refusal('blocked', `a socket may have ${MOST_STREAMS_A_SOCKET} streams open`);
const MALFORMED = invalid('a batch is a stream id, a count, and that many frames');

/** One client's socket at `/streams`, with the streams that it reads and writes. */
export class StreamPeer extends FrameSocket {
  readonly #handles = new Map<number, Handle>();
  /** Readers that have values to fetch, or a loss to be told of. */
  readonly #behind = new Set<Handle>();
  /** Its key, as the list that the rate limiter knows it by. */
  #keys: [string] | undefined;
  #authenticating = false;
  /** Opens under way, whose handles may have been closed already. */
  #opening = 0;
  /** Whether it has no grant. Its frames then count against the rate limit of bytes, as its events do. */
  #visitor = true;
  /** Values may take as many bytes as volatile frames did, however much is unread. Or a flood would keep them out for good. */
  #valuesOwed = 0;

  constructor(binding: Binding, socket: Socket) {
    super(binding, socket, LIMITS);
  }

  protected read(data: Buffer, binary: boolean): void {
    const refusal = binary ? this.#takeBatch(data) : this.#takeRequest(data);
    if (refusal) this.fail(refusal);
  }

  protected recheck(): void {
    const { view } = this.tenant;
    if (!this.#keys) return;
    const [key] = this.#keys;
    this.#visitor = view.standing(key).class === 'visitor';
    this.chargeTo(key);
    for (const handle of this.#handles.values()) {
      const refusal = handle.stream && checkStream(view, key, handle.use, view.channelAt(handle.stream.scope));
      if (refusal) this.#close(handle, refusal);
    }
  }

  protected release(): void {
    for (const handle of this.#handles.values()) this.#close(handle);
  }

  /** Readers take turns, a page each, so that a busy stream starves none of the socket's others. */
  protected override catchUp(): void {
    let bytes = 0;
    for (const handle of this.#behind) {
      if (bytes >= VALUES_UNREAD_BYTES || (this.#valuesOwed <= 0 && !this.hasRoom(VALUES_UNREAD_BYTES))) return;
      this.#behind.delete(handle);
      this.#tellLoss(handle);
      const page = handle.stream?.pageAfter(handle.version);
      if (!page) continue;
      handle.version = page.version;
      bytes += page.batch.length + MESSAGE_COST_BYTES;
      if (this.#valuesOwed > 0) this.#valuesOwed -= page.batch.length;
      frameCounts.delivered += page.stamps.length;
      this.sendFrames([page.batch], page.batch.length);
      this.#behind.add(handle);
    }
  }

  #tell(notice: StreamNotice): void {
    this.control(JSON.stringify(notice));
  }

  #takeRequest(data: Buffer): Refusal | undefined {
    const request = readRequest(data);
    if (request instanceof Refusal) return request;
    if (request.type === 'auth') {
      if (this.#authenticating) return invalid('a socket authenticates once');
      this.#authenticating = true;
      void this.tenant.guard(this.#signIn(request.event)).then((refusal) => refusal && this.fail(refusal));
      return undefined;
    }
    if (!this.#keys) return new Refusal('auth-required', 'send auth, and wait for ready');
    const { id } = request;
    const known = this.#handles.get(id);
    if (request.type === 'write' || request.type === 'read') {
      if (known) return invalid(`the id ${id} is in use`);
      this.#open(this.#keys, request);
    } else if (request.type === 'ping') this.#tell({ type: 'pong', id });
    else if (known) this.#close(known);
    return undefined;
  }

  async #signIn(event: unknown): Promise<Refusal | undefined> {
    const key = await this.authenticate(event);
    if (key instanceof Refusal) return key;
    this.#keys = [key];
    const refusal = this.limiter?.spend(this.#keys, 'connections');
    if (refusal) return refusal;
    this.accessChanged();
    this.#tell({ type: 'ready' });
    return undefined;
  }

  #open(keys: [string], request: OpenRequest): void {
    const { id } = request;
    const refusal =
      checkName(request.name) ??
      (Math.max(this.#handles.size, this.#opening / 2) >= MOST_STREAMS_A_SOCKET ? TOO_MANY : undefined) ??
      this.limiter?.spend(keys, 'requests') ??
      this.holder.reserve(HANDLE_BYTES);
    if (refusal) {
      this.#tell({ type: 'closed', id, message: refusal.message });
      return;
    }
    const handle = this.#newHandle(id, keys[0], request.type, request.type === 'write' ? request.contract : 'volatile');
    this.#handles.set(id, handle);
    this.#opening++;
    void this.tenant.guard(this.#admit(handle, request)).then((refusal) => {
      this.#opening--;
      if (refusal) this.#close(handle, refusal);
    });
  }

  #newHandle(id: number, sender: string, use: Use, contract: Contract): Handle {
    const handle: Handle = {
      id,
      use,
      sender,
      contract,
      stream: undefined,
      open: false,
      untold: 0,
      version: 0,
      offer: (run) => this.#offer(handle, run),
      lost: (frames) => this.#lose(handle, frames),
      valuesChanged: () => this.#fallBehind(handle),
      refused: (refusal) => this.#close(handle, refusal),
    };
    return handle;
  }

  /** The view is confirmed first, since a grant or a removal may be a moment old and from another pod. */
  async #admit(handle: Handle, { id, channel: channelId, name }: OpenRequest): Promise<Refusal | undefined> {
    const { tenant } = this;
    if (!(await tenant.tryConfirm())) return UNAVAILABLE;
    if (this.#handles.get(id) !== handle) return undefined;
    const channel = tenant.view.channel(channelId);
    const refusal = checkStream(tenant.view, handle.sender, handle.use, channel);
    if (refusal || !channel) return refusal;
    const stream = directoryOf(tenant).open(channel.number, name);
    const reads = handle.use === 'read';
    if (reads && [...this.#handles.values()].some((other) => other.use === 'read' && other.stream === stream))
      return new Refusal('duplicate', 'this socket already reads that stream');
    handle.stream = stream;
    await (reads ? stream.addReader(handle) : stream.addWriter(handle));
    if (this.#handles.get(id) !== handle) return undefined;
    handle.open = true;
    if (reads) {
      this.#tell({ type: 'reading', id, stream: stream.number });
      this.#fallBehind(handle);
    } else this.#tell({ type: 'writing', id, max_batch_bytes: this.#mostBatchBytes });
    return undefined;
  }

  #close(handle: Handle, refusal?: Refusal): void {
    if (this.#handles.get(handle.id) !== handle) return;
    this.#handles.delete(handle.id);
    this.#behind.delete(handle);
    this.holder.hold(-HANDLE_BYTES);
    handle.stream?.removeReader(handle);
    handle.stream?.removeWriter(handle);
    if (refusal) this.#tell({ type: 'closed', id: handle.id, message: refusal.message });
  }

  get #mostBatchBytes(): number {
    return Math.min(MOST_BATCH_BYTES, this.tenant.view.limits.maxMessageBytes);
  }

  #takeBatch(batch: Buffer): Refusal | undefined {
    const header = readBatchHeader(batch, BATCH_HEADER_BYTES);
    if (!this.#keys || !header) return this.#keys ? MALFORMED : new Refusal('auth-required', 'not authenticated');
    const handle = this.#handles.get(header.stream);
    // The client may not have heard yet that the relay closed it.
    if (!handle) return undefined;
    if (!handle.stream || !handle.open || handle.use !== 'write')
      return invalid(`the id ${handle.id} is not open for writing`);
    const refusal =
      this.#checkSize(batch.length, header.count) ??
      (this.#visitor ? this.limiter?.spend(this.#keys, 'bytes', batch.length) : undefined) ??
      this.#pass(handle, handle.stream, header.count, batch.subarray(BATCH_HEADER_BYTES));
    if (refusal) this.#close(handle, refusal);
    else frameCounts.taken += header.count;
    return undefined;
  }

  #checkSize(bytes: number, count: number): Refusal | undefined {
    if (bytes <= this.#mostBatchBytes && count <= MOST_BATCH_FRAMES) return undefined;
    return invalid(`a batch has at most ${this.#mostBatchBytes} bytes and ${MOST_BATCH_FRAMES} frames`);
  }

  #pass({ sender, contract }: Handle, stream: Stream, count: number, frames: Buffer): Refusal | undefined {
    if (contract === 'volatile') return void stream.forward(sender, count, frames);
    return holdsFrames(frames, 0, count) ? stream.keep(sender, this.holder.client.name, frames) : MALFORMED;
  }

  #offer(handle: Handle, { batches, bytes, frames }: Run): void {
    if (!handle.open) return;
    if (this.hasRoom(MOST_UNREAD_BYTES)) {
      this.#tellLoss(handle);
      frameCounts.delivered += frames;
      this.#valuesOwed = Math.min(this.#valuesOwed + bytes, VALUES_UNREAD_BYTES);
      this.sendFrames(batches, bytes);
    } else this.#lose(handle, frames);
  }

  #lose(handle: Handle, frames: number): void {
    if (!handle.open) return;
    handle.untold += frames;
    frameCounts.dropped += frames;
    this.#fallBehind(handle);
  }

  /** A socket with no room is woken when it drains. */
  #fallBehind(handle: Handle): void {
    if (!handle.open) return;
    this.#behind.add(handle);
    if (this.hasRoom(VALUES_UNREAD_BYTES)) this.wake();
  }

  #tellLoss(handle: Handle): void {
    const frames = handle.untold;
    handle.untold = 0;
    if (frames > 0) this.#tell({ type: 'lost', id: handle.id, frames });
  }
}
