import { createRequire } from 'node:module';
import { MAX_HEADER_BYTES } from './http.ts';

// The part of uWebSockets.js that Meridian uses. It is not on npm, so neither are its types.
// Whatever may not be ASCII is typed as bytes: v20.63 sends a Latin-1 string unconverted on Node 24.

export type ListenSocket = object;
export type SocketContext = object;

export interface WebSocket<UserData> {
  getUserData(): UserData;
  getBufferedAmount(): number;
  send(message: Uint8Array, binary: boolean, compress?: boolean): number;
  cork(write: () => void): void;
  ping(): number;
  end(code: number, reason: Uint8Array): void;
  close(): void;
}

export interface HttpRequest {
  forEach(header: (name: string, value: string) => void): void;
  getCaseSensitiveMethod(): string;
  getUrl(): string;
  getQuery(): string | undefined;
}

export interface HttpResponse {
  getRemoteAddressAsText(): ArrayBuffer;
  getWriteOffset(): number;
  onAborted(handler: () => void): HttpResponse;
  onData(handler: (chunk: ArrayBuffer, last: boolean) => void): void;
  onWritable(handler: () => boolean): void;
  pause(): void;
  resume(): void;
  cork(write: () => void): void;
  writeStatus(status: string): void;
  writeHeader(name: string, value: Uint8Array): void;
  write(chunk: Uint8Array): boolean;
  tryEnd(chunk: Uint8Array, totalBytes: number): [more: boolean, done: boolean];
  end(): void;
  endWithoutBody(): void;
  close(): void;
  upgrade(userData: object, key: Uint8Array, protocol: Uint8Array, extensions: string, context: SocketContext): void;
}

interface WebSocketBehavior<UserData> {
  compression: number;
  maxPayloadLength: number;
  maxBackpressure: number;
  idleTimeout: number;
  sendPingsAutomatically: boolean;
  upgrade(res: HttpResponse, req: HttpRequest, context: SocketContext): void;
  open(socket: WebSocket<UserData>): void;
  message(socket: WebSocket<UserData>, data: ArrayBuffer, binary: boolean): void;
  ping(socket: WebSocket<UserData>): void;
  pong(socket: WebSocket<UserData>): void;
  drain(socket: WebSocket<UserData>): void;
  close(socket: WebSocket<UserData>): void;
}

interface App {
  get(pattern: string, handler: (res: HttpResponse, req: HttpRequest) => void): void;
  any(pattern: string, handler: (res: HttpResponse, req: HttpRequest) => void): void;
  ws<UserData>(pattern: string, behavior: WebSocketBehavior<UserData>): void;
  listen(host: string, port: number, options: number, done: (token: ListenSocket | false) => void): void;
  close(): void;
}

export interface Library {
  readonly DISABLED: number;
  /** One compressor and one decompressor for all sockets, reset for each message. */
  readonly SHARED_COMPRESSOR: number;
  readonly SHARED_DECOMPRESSOR: number;
  App(): App;
  us_listen_socket_close(token: ListenSocket): void;
  us_socket_local_port(token: ListenSocket): number;
}

/** Throws unless uWebSockets.js is installed, with a binary that runs here. */
export function loadLibrary(specifier = 'uWebSockets.js'): Library {
  // Read once, as the binary loads. Its default of 4 KB is too small for a signed event in a header.
  process.env.UWS_HTTP_MAX_HEADERS_SIZE ??= String(MAX_HEADER_BYTES);
  return createRequire(import.meta.url)(specifier);
}
