import { signal } from '@preact/signals';
import { asError } from '../../../client/refused.ts';
import { client, Refused } from '../../../console/app/client/http.ts';
import { me } from '../../../console/app/client/session.ts';
import { Audio } from './audio.ts';

interface Peer {
  readonly pubkey: string;
  readonly peer_index: number;
}

type Message =
  | { type: 'challenge'; challenge: string }
  | ({ type: 'joined'; peers: Peer[] } & Peer)
  | ({ type: 'left' } & Peer)
  | { type: 'error'; message: string; code?: string };

const HEADER_BYTES = 8;
const FRAME_SAMPLES = 960;
/** In dBov. Above it, someone is shown as speaking for a moment. */
const SPEECH_LEVEL = -45;
const SPEECH_MS = 600;
const RETRY_MS = 1000;
const MOST_RETRIES = 10;
/** Sound that the network has not taken by now is better dropped. */
const MOST_UNSENT_BYTES = 8192;

/** The huddle that this tab is in. It goes on while its user looks at other pages. */
export const call = signal<Call>();
/** Why the last one ended, unless its user ended it. */
export const failure = signal<{ channel: string; error: Error }>();

/** connecting ⇄ joined, until it is left, refused, or cannot connect again. It has no peers while it connects. */
export class Call {
  readonly channel: string;
  readonly peers = signal<Peer[]>([]);
  /** By their indexes. */
  readonly speaking = signal<number[]>([]);
  readonly muted = signal(false);
  /** Without a microphone it only listens. */
  readonly listensOnly = signal(false);
  readonly #audio: Audio;
  readonly #heardAt = new Map<number, number>();
  readonly #timer = setInterval(() => this.#showSpeaking(), SPEECH_MS / 3);
  #socket: WebSocket | undefined;
  #version = 2;
  #sent = 0;
  #retries = 0;

  constructor(channel: string) {
    this.channel = channel;
    this.#audio = new Audio({
      captured: (packet, level) => this.#send(packet, level),
      played: (peer, level) => this.#heard(peer, level),
    });
    this.#audio.capture().catch(() => {
      this.listensOnly.value = true;
    });
    this.#connect();
  }

  leave(error?: Error): void {
    clearInterval(this.#timer);
    this.#audio.close();
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    if (call.peek() !== this) return;
    call.value = undefined;
    failure.value = error && { channel: this.channel, error };
  }

  #connect(): void {
    const socket = new WebSocket(`${client.address}/huddle/${encodeURIComponent(this.channel)}/audio`);
    this.#socket = socket;
    socket.binaryType = 'arraybuffer';
    socket.onmessage = ({ data }): void => {
      if (typeof data === 'string') this.#read(socket, JSON.parse(data)).catch((error) => this.leave(asError(error)));
      else this.#audio.play(new Uint8Array(data)[0], new Uint8Array(data, 1 + this.#headerBytes));
    };
    socket.onclose = (): void => {
      this.peers.value = [];
      if (this.#retries++ === MOST_RETRIES) this.leave(new Error('The connection to the huddle was lost.'));
      else setTimeout(() => call.peek() === this && this.#connect(), RETRY_MS);
    };
  }

  get #headerBytes(): number {
    return this.#version === 1 ? 0 : HEADER_BYTES;
  }

  async #read(socket: WebSocket, message: Message): Promise<void> {
    if (message.type === 'challenge') {
      const event = await client.signAuth(message.challenge, false);
      socket.send(JSON.stringify({ type: 'auth', event, protocol_version: this.#version }));
    } else if (message.type === 'joined') {
      this.#retries = 0;
      this.peers.value = message.peers;
    } else if (message.type === 'left') {
      this.#audio.forget(message.peer_index);
      this.peers.value = this.peers.peek().filter(({ peer_index }) => peer_index !== message.peer_index);
    } else if (message.code === 'upgrade_required') {
      // The room's first peer chose the other version.
      this.#version = 3 - this.#version;
    } else if (message.code !== 'huddle_audio_unavailable') throw new Refused(message.message);
  }

  #send(packet: Uint8Array, level: number): void {
    const own = this.peers.peek().find(({ pubkey }) => pubkey === me.peek());
    const sequence = this.#sent++;
    if (!own || this.muted.peek() || !this.#socket || this.#socket.bufferedAmount > MOST_UNSENT_BYTES) return;
    const header = new DataView(new ArrayBuffer(HEADER_BYTES));
    header.setUint16(0, sequence);
    header.setUint32(2, sequence * FRAME_SAMPLES);
    header.setInt8(6, level);
    this.#socket.send(new Uint8Array([...new Uint8Array(header.buffer, 0, this.#headerBytes), ...packet]));
    this.#heard(own.peer_index, level);
  }

  #heard(peer: number, level: number): void {
    if (level > SPEECH_LEVEL) this.#heardAt.set(peer, performance.now());
  }

  #showSpeaking(): void {
    const now = [...this.#heardAt].flatMap(([peer, at]) => (performance.now() - at < SPEECH_MS ? peer : []));
    if (String(now) !== String(this.speaking.peek())) this.speaking.value = now;
  }
}

export function join(channel: string): void {
  if (!('AudioEncoder' in window))
    throw new Error(
      isSecureContext
        ? 'This browser cannot encode sound (WebCodecs).'
        : 'A browser gives its microphone only to a page on HTTPS.',
    );
  call.peek()?.leave();
  failure.value = undefined;
  call.value = new Call(channel);
}

me.subscribe(() => call.peek()?.leave());
