import { expect, onTestFinished } from 'vitest';
import type { Mode } from '../../../schema/community.ts';
import { EVENTUALLY } from '../support/acceptance.ts';
import type { Deployment } from '../support/deployment.ts';
import type { Key } from '../support/keys.ts';
import { connectStreams } from '../support/streams.ts';
import { SEALED, team } from '../workspace/team.ts';

export const SOON = { ...EVENTUALLY, interval: 10 };

/** The plain client, for as long as the test runs, with readers that can wait for their payloads. */
export async function streamsForTest(port: number, host: string, key: Key) {
  const client = await connectStreams(port, host, key);
  onTestFinished(() => client.socket.terminate());
  async function read(channel: string, name?: string) {
    const reader = await client.read(channel, name);
    return { ...reader, gets: (...expected: string[]) => expect.poll(reader.payloads, SOON).toEqual(expected) };
  }
  return { ...client, read };
}

/** A team in which Ann has a hidden channel, `room`, with Bob in it and Cat not. */
export async function withRoom(deployment: Deployment, mode: Mode = 'members') {
  const people = await team(deployment, mode);
  await people.ann.create('room', SEALED, people.bob);
  const connect = ({ key }: { key: Key }) => streamsForTest(deployment.relay.port, people.community.host, key);
  return { ...people, connect };
}
