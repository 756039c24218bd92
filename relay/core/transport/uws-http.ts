import { STATUS_CODES } from 'node:http';
import { SocketAddress } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { declaredLength, dropsBody, pump, unmapped } from './http.ts';
import type { Handlers, HttpCall } from './transport.ts';
import type { CorkHolder } from './uws-cork.ts';
import type { HttpRequest, HttpResponse } from './uws-library.ts';

/** Once it reads, the library empties the socket whether paused or not. So it reads only when a chunk is asked for. */
const UPLOAD_WINDOW_BYTES = 0;
/** Reading cannot pause while a write waits, so a client that uploads and never reads is cut at this much. */
const MAX_UNREAD_BYTES = 64 * 1024 * 1024;
/** The library keeps whatever part of a chunk the kernel refuses, so it gets no more than a drain makes room for. */
const CHUNK_BYTES = 16_000;
/** The library writes these itself. */
const FRAMING_HEADERS = new Set(['content-length', 'transfer-encoding', 'date']);

function remoteAddress(res: HttpResponse): string {
  const address = Buffer.from(res.getRemoteAddressAsText()).toString();
  return address.includes(':') ? unmapped(new SocketAddress({ address, family: 'ipv6' }).address) : address;
}

/** One HTTP request and its answer. The library's own objects throw once it is over, so every use goes through here. */
export class Exchange {
  readonly head: HttpCall;
  private readonly method: string;
  private readonly headers = new Map<string, string>();
  private readonly res: HttpResponse;
  private readonly left = new AbortController();
  /** Held because a request that has been collected no longer aborts its signal. */
  private fetchRequest: Request | undefined;
  private over = false;
  /** Set while more of the request's body is both expected and wanted. */
  private upload: ReadableStreamDefaultController<Uint8Array> | undefined;
  private paused = false;
  /** Set while a write waits for room. */
  private wake: (() => void) | undefined;

  constructor(res: HttpResponse, req: HttpRequest) {
    const { headers } = this;
    req.forEach((name, value) => {
      headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
    });
    const query = req.getQuery();
    this.head = {
      target: query ? `${req.getUrl()}?${query}` : req.getUrl(),
      remoteAddress: remoteAddress(res),
      header: headers.get.bind(headers),
      cut: () => void this.cut(),
    };
    this.method = req.getCaseSensitiveMethod();
    this.res = res;
    res.onAborted(() => {
      this.finish();
      this.left.abort();
    });
  }

  /** Call it before the route's handler returns. Undefined if Fetch cannot express the request. */
  request(): Request | undefined {
    try {
      this.fetchRequest = new Request(`http://localhost${this.head.target}`, {
        method: this.method,
        // The library decodes values as UTF-8, and Fetch wants their bytes.
        headers: Array.from(this.headers, ([name, value]) => [name, Buffer.from(value).toString('latin1')]),
        body: this.method === 'GET' || this.method === 'HEAD' ? null : this.body(),
        duplex: 'half',
        signal: this.left.signal,
      });
      return this.fetchRequest;
    } catch {
      return undefined;
    }
  }

  /**
   * Runs `write` corked, unless the exchange is over. It waits for a turn of its own: a promise may settle while the
   * library is parsing another socket, and an upgrade at that moment would be taken for that socket's.
   */
  async corked(write: (res: HttpResponse) => void, corkHolder?: CorkHolder): Promise<void> {
    await setImmediate();
    if (this.over) return;
    // Pausing stops all polling, and resuming restores it correctly only if nothing was written in between.
    const { paused } = this;
    this.pause(false);
    if (corkHolder) corkHolder.corked(() => write(this.res));
    else this.res.cork(() => write(this.res));
    this.pause(paused);
  }

  async respond(response: Response, handlers: Handlers): Promise<void> {
    const length = declaredLength(response);
    const bodiless = dropsBody(this.method, response, handlers);
    let begun = false;
    const begin = (res: HttpResponse): void => {
      if (begun) return;
      begun = true;
      res.writeStatus(`${response.status} ${STATUS_CODES[response.status] ?? ''}`);
      for (const [name, value] of response.headers) {
        if (!FRAMING_HEADERS.has(name)) res.writeHeader(name, Buffer.from(value, 'latin1'));
      }
    };
    const send = async (chunk: Uint8Array): Promise<void> => {
      this.head.watcher?.sending(chunk.length);
      let rest = chunk;
      while (rest.length > 0 && !this.over) {
        let room: Promise<void> | undefined;
        await this.corked((res) => {
          begin(res);
          const [taken, more] = this.offer(rest, length);
          rest = rest.subarray(taken);
          if (!more && !this.over) room = this.room();
        });
        await room;
      }
    };
    if (!bodiless && !(await pump(response, this.left.signal, handlers, send))) return this.cut();
    await this.corked((res) => {
      begin(res);
      // Given the length, `endWithoutBody` would leave the request pending and the connection useless.
      if (bodiless && length !== undefined) res.writeHeader('content-length', Buffer.from(String(length)));
      if (bodiless) res.endWithoutBody();
      else res.end();
      this.finish();
    });
  }

  private async cut(): Promise<void> {
    await setImmediate();
    if (!this.over) this.res.close();
  }

  /** How many bytes the library took, and whether it has room for more. */
  private offer(bytes: Uint8Array, length: number | undefined): [taken: number, more: boolean] {
    const { res } = this;
    if (length === undefined) {
      const chunk = bytes.subarray(0, CHUNK_BYTES);
      return [chunk.length, res.write(chunk)];
    }
    const before = res.getWriteOffset();
    const [more, done] = res.tryEnd(bytes, length);
    if (done) this.finish();
    return [done ? bytes.length : res.getWriteOffset() - before, more];
  }

  private room(): Promise<void> {
    this.res.onWritable(() => {
      this.wake?.();
      this.wake = undefined;
      return true;
    });
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }

  private body(): ReadableStream<Uint8Array> {
    // Headers that come alone bring an empty chunk. Pausing for that would strand a reader that is already waiting.
    let asked = false;
    this.res.onData((chunk, last) => {
      const { upload } = this;
      if (!upload) return;
      if (chunk.byteLength > 0) {
        asked = false;
        upload.enqueue(new Uint8Array(chunk.slice(0)));
      }
      const room = upload.desiredSize ?? 0;
      if (last) {
        this.upload = undefined;
        upload.close();
      } else if (room < -MAX_UNREAD_BYTES) this.res.close();
      else if (room <= 0 && !asked) this.pause(true);
    });
    return new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.upload = controller;
        },
        pull: () => {
          asked = true;
          this.pause(false);
        },
        cancel: () => {
          this.upload = undefined;
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark: UPLOAD_WINDOW_BYTES }),
    );
  }

  private pause(paused: boolean): void {
    if (this.over || this.wake) return;
    // Even if already paused: chunks read in the same burst restart the library's 10 s timeout, and pausing stops it.
    if (paused) this.res.pause();
    else if (this.paused) this.res.resume();
    this.paused = paused;
  }

  private finish(): void {
    this.over = true;
    this.upload?.error(new Error('The request ended before its body did'));
    this.upload = undefined;
    this.wake?.();
  }
}
