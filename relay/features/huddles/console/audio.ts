import worklet from './capture.worklet.js';

const OPUS = { codec: 'opus', sampleRate: 48_000, numberOfChannels: 1 };
/** Sound is played this late, so that a packet may be late too. One that would wait much longer is dropped. */
const JITTER_SECONDS = 0.08;
const LONGEST_DELAY_SECONDS = 0.5;

/** In dBov, from -127 to 0. */
function levelOf(samples: Float32Array): number {
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return Math.min(0, Math.max(-127, Math.round(10 * Math.log10(power))));
}

/** One peer's packets, decoded and played in a row. */
class Voice {
  readonly #decoder: AudioDecoder;
  #next = 0;

  constructor(context: AudioContext, played: (level: number) => void) {
    const output = (data: AudioData): void => {
      const buffer = context.createBuffer(1, data.numberOfFrames, data.sampleRate);
      data.copyTo(buffer.getChannelData(0), { planeIndex: 0, format: 'f32-planar' });
      data.close();
      const now = context.currentTime;
      if (this.#next < now) this.#next = now + JITTER_SECONDS;
      if (this.#next > now + LONGEST_DELAY_SECONDS) return;
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      source.start(this.#next);
      this.#next += buffer.duration;
      played(levelOf(buffer.getChannelData(0)));
    };
    // A packet that is no Opus closes the decoder, and the next one gets a new voice.
    this.#decoder = new AudioDecoder({ output, error: () => undefined });
    this.#decoder.configure(OPUS);
  }

  get closed(): boolean {
    return this.#decoder.state === 'closed';
  }

  play(data: Uint8Array): void {
    this.#decoder.decode(new EncodedAudioChunk({ type: 'key', timestamp: 0, data }));
  }

  close(): void {
    if (!this.closed) this.#decoder.close();
  }
}

interface Listener {
  /** 20 ms of the microphone, as an Opus packet. */
  captured(packet: Uint8Array, level: number): void;
  played(peer: number, level: number): void;
}

/** The microphone and the loudspeaker. */
export class Audio {
  readonly #context = new AudioContext({ sampleRate: OPUS.sampleRate });
  readonly #voices = new Map<number, Voice>();
  readonly #listener: Listener;
  #microphone: MediaStream | undefined;

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  async capture(): Promise<void> {
    const context = this.#context;
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
    this.#microphone = await navigator.mediaDevices.getUserMedia({ audio });
    // Its user may have left while the browser was asking.
    if (context.state === 'closed') return this.close();
    await context.audioWorklet.addModule(worklet);
    let level = 0;
    let timestamp = 0;
    const output = (chunk: EncodedAudioChunk): void => {
      const packet = new Uint8Array(chunk.byteLength);
      chunk.copyTo(packet);
      this.#listener.captured(packet, level);
    };
    const encoder = new AudioEncoder({ output, error: reportError });
    encoder.configure({ ...OPUS, bitrate: 32_000 });
    const node = new AudioWorkletNode(context, 'capture', {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: 'explicit',
    });
    node.port.onmessage = ({ data }: MessageEvent<Float32Array<ArrayBuffer>>): void => {
      const frame = new AudioData({ ...OPUS, format: 'f32', numberOfFrames: data.length, timestamp, data });
      level = levelOf(data);
      timestamp += frame.duration;
      encoder.encode(frame);
      frame.close();
    };
    context.createMediaStreamSource(this.#microphone).connect(node);
  }

  play(peer: number, packet: Uint8Array): void {
    if (this.#voices.get(peer)?.closed !== false)
      this.#voices.set(peer, new Voice(this.#context, (level) => this.#listener.played(peer, level)));
    this.#voices.get(peer)?.play(packet);
  }

  forget(peer: number): void {
    this.#voices.get(peer)?.close();
    this.#voices.delete(peer);
  }

  close(): void {
    for (const track of this.#microphone?.getTracks() ?? []) track.stop();
    for (const peer of [...this.#voices.keys()]) this.forget(peer);
    if (this.#context.state !== 'closed') void this.#context.close();
  }
}
