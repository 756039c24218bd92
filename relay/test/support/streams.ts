import WebSocket from 'ws';
import type { NostrEvent } from '../../../schema/event.ts';
import type { Key } from './keys.ts';

export type Frame = [key: string, payload: string | Buffer];

export interface Received {
  sender: string;
  key: string;
  payload: string;
}

/** A text message, with the fields of every type. */
type Notice = Record<'type' | 'challenge' | 'message', string> & Record<'id' | 'stream' | 'frames', number>;

export type StreamClient = Awaited<ReturnType<typeof connectStreams>>;

/** Written from docs/streams.md, with nothing of the product's. */
export function batchOf(id: number, frames: Frame[], count = frames.length): Buffer {
  const header = Buffer.alloc(8);
  header.writeUInt32BE(id, 0);
  header.writeUInt32BE(count, 4);
  const parts = frames.flatMap(([key, payload]) => {
    const lengths = Buffer.of(Buffer.byteLength(key), 0, 0, 0);
    lengths.writeUIntBE(Buffer.byteLength(payload), 1, 3);
    return [lengths, Buffer.from(key), Buffer.from(payload)];
  });
  return Buffer.concat([header, ...parts]);
}

export function framesOf(batch: Buffer): Received[] {
  const frames: Received[] = [];
  for (let at = 40; at < batch.length; ) {
    const payloadAt = at + 4 + batch[at];
    const end = payloadAt + batch.readUIntBE(at + 1, 3);
    const [key, payload] = [batch.toString('utf8', at + 4, payloadAt), batch.toString('latin1', payloadAt, end)];
    frames.push({ sender: batch.toString('hex', 8, 40), key, payload });
    at = end;
  }
  return frames;
}

/** A socket at `/streams` on loopback. With a key it authenticates, and `first` is the relay's answer. */
export async function connectStreams(port: number, host: string, key?: Key, change = (event: NostrEvent) => event) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/streams`, { headers: { host } });
  const said: Notice[] = [];
  const heard: Buffer[] = [];
  const closed = new Promise((resolve) => socket.on('close', resolve));
  const waiting = new Set<() => void>();
  const look = () => {
    for (const each of waiting) each();
  };
  let serial = 0;
  socket
    .on('error', () => {})
    .on('close', look)
    .on('message', (data: Buffer, binary) => {
      if (binary) return heard.push(data);
      said.push(JSON.parse(`${data}`));
      return look();
    });

  /** The first such message, or the error that ended the socket. */
  const answer = (wanted: (notice: Notice) => boolean) =>
    new Promise<Notice>((resolve) => {
      const find = () => {
        const notice = said.find((each) => wanted(each) || each.type === 'error');
        if (!notice && socket.readyState !== WebSocket.CLOSED) return;
        waiting.delete(find);
        resolve(notice ?? ({ type: 'cut' } as Notice));
      };
      waiting.add(find);
      find();
    });
  const say = (message: object) => socket.send(JSON.stringify(message));
  const ask = (request: object) => {
    const id = ++serial;
    say({ ...request, id });
    return answer((notice) => notice.id === id);
  };
  const ping = () => ask({ type: 'ping' });
  const handle = (opened: Notice) => ({
    ...opened,
    close: () => say({ type: 'close', id: opened.id }),
    /** The cause with which the relay ends it. */
    ended: async () => (await answer(({ type, id }) => type === 'closed' && id === opened.id)).message,
  });

  const { challenge } = await answer(() => true);
  const tags = [
    ['relay', `ws://${host}`],
    ['challenge', challenge],
  ];
  if (key && challenge) say({ type: 'auth', event: change(key.sign({ kind: 22242, tags })) });
  return {
    socket,
    said,
    heard,
    closed,
    say,
    ping,
    isClosed: (id: number) => said.some((notice) => notice.type === 'closed' && notice.id === id),
    first: key && (await answer(({ type }) => type === 'ready')),
    error: async () => (await answer(() => false)).message,
    async write(channel: string, name = 's', contract = 'volatile') {
      const opened = await ask({ type: 'write', channel, name, contract });
      /** Resolves when the relay has dealt with them. */
      const send = (...frames: Frame[]) => {
        socket.send(batchOf(opened.id, frames));
        return ping();
      };
      return { ...handle(opened), send };
    },
    async read(channel: string, name = 's') {
      const opened = await ask({ type: 'read', channel, name });
      const batches = () => heard.filter((batch) => batch.readUInt32BE(0) === opened.stream);
      const frames = () => batches().flatMap(framesOf);
      const payloads = () => frames().map(({ payload }) => payload);
      const losses = () => said.filter(({ type, id }) => type === 'lost' && id === opened.id);
      return {
        ...handle(opened),
        frames,
        payloads,
        count: () => batches().reduce((sum, batch) => sum + batch.readUInt32BE(4), 0),
        lost: () => losses().reduce((sum, notice) => sum + notice.frames, 0),
        newest: () => Object.fromEntries(frames().map(({ key, payload }) => [key, payload])),
      };
    },
  };
}
