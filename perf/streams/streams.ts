import { equal, match } from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import type { Key } from '../../relay/test/support/keys.ts';
import { Kind } from '../../schema/kinds.ts';
import { DELIVERY_HEADER_BYTES, FRAME_HEADER_BYTES, type StreamNotice } from '../../schema/streams.ts';
import { batchOf } from '../load/batches.ts';
import { encodeFrame, OPCODE } from '../load/frames.ts';
import { Connection, PAYLOADS, type Parser, type Server } from './connection.ts';

const ID = 1;

export interface StreamSetup {
  readonly channel: string;
  readonly pids: number[];
  readonly urls: Record<'read' | 'write', URL>;
  /** Its sockets take these keys in turn. */
  readonly members: readonly Key[];
  /** Frames in each of the writer's WebSocket messages. */
  readonly batch: number;
}

function readNotice(text: string, connection: Connection): void {
  const notice: StreamNotice = JSON.parse(text);
  if (notice.type === 'closed' || notice.type === 'error') throw new Error(`the relay said ${text}`);
  if (notice.type === 'lost') connection.lost(notice.frames);
  else connection.answered(text);
}

/** The units are the HTTP answer, a text message or ping, the headers of a batch, and each of its frames. */
function parser(): Parser {
  let upgraded = false;
  let framesLeft = 0;
  return (bytes, at, limit, connection) => {
    if (at + 2 > limit) return at + 2;
    if (framesLeft > 0) {
      const payload = at + FRAME_HEADER_BYTES;
      const end = payload + ((bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]);
      if (end > limit) return end;
      connection.payload(bytes, payload, end);
      framesLeft--;
      return end;
    }
    if (!upgraded) {
      const head = bytes.subarray(at, limit).indexOf('\r\n\r\n');
      upgraded = head >= 0;
      if (upgraded) connection.answered(bytes.toString('latin1', at, at + head));
      return upgraded ? at + head + 4 : limit + 1;
    }
    const [opcode, short] = [bytes[at] & 0x0f, bytes[at + 1]];
    const body = at + (short < 126 ? 2 : short === 126 ? 4 : 10);
    if (body > limit) return body;
    const end =
      body + (opcode === OPCODE.binary ? DELIVERY_HEADER_BYTES : short < 126 ? short : bytes.readUInt16BE(at + 2));
    if (end > limit) return end;
    if (opcode === OPCODE.binary) framesLeft = bytes.readUInt32BE(body + 4);
    else if (opcode === OPCODE.ping) connection.send(encodeFrame(bytes.subarray(body, end), OPCODE.pong));
    else readNotice(bytes.toString('utf8', body, end), connection);
    return end;
  };
}

export function streamServer(name: string, { channel, pids, urls, members, batch }: StreamSetup): Server {
  let sockets = 0;
  const messages: Buffer[] = [];
  for (let at = 0; at < PAYLOADS.length; at += batch)
    messages.push(encodeFrame(batchOf(ID, PAYLOADS.slice(at, at + batch)), OPCODE.binary));
  return {
    name,
    pids,
    burst: Buffer.concat(messages),
    async open(use) {
      const url = urls[use];
      const connection = new Connection(Number(url.port), parser());
      const ask = async (request: object): Promise<string> => {
        connection.send(encodeFrame(JSON.stringify(request)));
        return JSON.parse(await connection.answer()).type;
      };
      connection.send(
        `GET /streams HTTP/1.1\r\nHost: ${url.host}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n` +
          `Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}\r\nSec-WebSocket-Version: 13\r\n\r\n`,
      );
      match(await connection.answer(), /^HTTP\/1.1 101/);
      const tags = [
        ['relay', url.href],
        ['challenge', JSON.parse(await connection.answer()).challenge],
      ];
      equal(
        await ask({ type: 'auth', event: members[sockets++ % members.length].sign({ kind: Kind.clientAuth, tags }) }),
        'ready',
      );
      const opened = await ask({ type: use, id: ID, channel, name: 's', contract: 'volatile' });
      equal(opened, use === 'read' ? 'reading' : 'writing');
      return connection;
    },
  };
}
