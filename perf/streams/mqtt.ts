// As much of MQTT 3.1.1 as QoS 0 needs. A client library would cost the generator more than the broker that it measures.
import { equal } from 'node:assert/strict';
import { listenersOn } from '../relays/processes.ts';
import { Connection, PAYLOADS, type Parser, type Server } from './connection.ts';

const Packet = { connect: 0x10, connack: 0x20, publish: 0x30, subscribe: 0x82, suback: 0x90 } as const;
/** The protocol's name and level, a clean session, no keep-alive, and an empty client id. */
const CONNECT = Buffer.from('\0\x04MQTT\x04\x02\0\0\0\0', 'latin1');
const TOPIC = Buffer.from('\0\x01s');

/** For bodies under 16 KiB, whose length takes one byte or two. */
function packet(type: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const length = body.length < 128 ? [body.length] : [(body.length & 127) | 128, body.length >> 7];
  return Buffer.concat([Buffer.of(type, ...length), body]);
}

const parse: Parser = (bytes, at, limit, connection) => {
  if (at + 3 > limit) return at + 3;
  const long = bytes[at + 1] > 127;
  const body = at + (long ? 3 : 2);
  const end = body + (long ? (bytes[at + 1] & 127) | (bytes[at + 2] << 7) : bytes[at + 1]);
  if (end > limit) return end;
  if (bytes[at] === Packet.publish) connection.payload(bytes, body + TOPIC.length, end);
  else connection.answered(bytes.toString('hex', at, end));
  return end;
};

export function mqttServer(port: number): Server {
  return {
    name: 'Mosquitto',
    pids: listenersOn(port),
    burst: Buffer.concat(PAYLOADS.map((payload) => packet(Packet.publish, TOPIC, payload))),
    async open(use) {
      const connection = new Connection(port, parse);
      connection.send(packet(Packet.connect, CONNECT));
      equal(await connection.answer(), packet(Packet.connack, Buffer.of(0, 0)).toString('hex'));
      if (use === 'write') return connection;
      connection.send(packet(Packet.subscribe, Buffer.of(0, 1), TOPIC, Buffer.of(0)));
      equal(await connection.answer(), packet(Packet.suback, Buffer.of(0, 1, 0)).toString('hex'));
      return connection;
    },
  };
}
