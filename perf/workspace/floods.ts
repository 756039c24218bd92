import { randomUUID } from 'node:crypto';
import { nowSeconds } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Client } from '../load/client.ts';
import { person } from '../load/community.ts';
import type { Connections } from '../load/connections.ts';
import { AUTHORS } from '../load/dataset.ts';
import { encodeMessage } from '../load/frames.ts';
import { liveNotes } from '../load/live-notes.ts';
import { createSigner } from '../load/signer.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { ASIDE, type Audience, gather } from '../workloads/audience.ts';
import { paced, ROOMS } from '../workloads/fanout.ts';
import { Demand, type Play, secondsSince } from '../workloads/workload.ts';
import { IN_FLIGHT } from '../workloads/writes.ts';
import type { Stage, Trial } from './trial.ts';

/** As many senders as ingest has, each sending as fast as it is answered. */
interface Flood {
  connections: Connections;
  senders: Client[];
  /** Gets frames ready for a round, and returns how to take a sender's next one. */
  stock(seconds: number): (sender: number) => Buffer | undefined;
  demand?: Demand;
}

/** Plays chat's rounds with the flood running from before the first message until after the last delivery. */
function during(chat: Play, { connections, senders, stock, demand }: Flood): Play {
  return async (round) => {
    const next = stock(round.seconds);
    let [sent, accepted, stopped] = [0, 0, false];
    for (const [index, sender] of senders.entries()) {
      let room = IN_FLIGHT;
      sender.onAccepted = () => {
        accepted++;
        room++;
      };
      sender.onRead = () => {
        if (stopped || room === 0) return;
        const frames = Array.from({ length: room }, () => next(index) ?? []).flat();
        if (frames.length < room) sender.fail('the flood ran out of events before the round ended');
        sent += frames.length;
        room = 0;
        sender.send(Buffer.concat(frames));
      };
      sender.onRead();
    }
    await connections.until('the flood', () => accepted >= senders.length * IN_FLIGHT);
    const [started, before] = [performance.now(), accepted];
    const sample = await chat(round).finally(() => {
      stopped = true;
    });
    const flood = (accepted - before) / secondsSince(started);
    demand?.record(flood);
    await connections.until('OK', () => accepted === sent);
    return { ...sample, flood };
  };
}

/** The typists are members of the chat's rooms, and every listener follows the typing in its own. */
async function typing({ workspace }: Stage, connections: Connections, { source }: Audience): Promise<Flood> {
  const sign = createSigner(randomUUID());
  const roomOf = (index: number): string => source.topics[index % ROOMS];
  const senders = await workspace.connect(connections, AUTHORS, (index) => ({ topics: [roomOf(index)] }));
  const stock = (): ((sender: number) => Buffer) => {
    // The relay remembers no ephemeral event, so a repeat costs it as much as a new one.
    const frames = senders.map((_, index) =>
      Array.from({ length: IN_FLIGHT }, (_, nth) => {
        const template = {
          kind: Kind.typing,
          tags: [['h', roomOf(index)]],
          content: '',
          created_at: nowSeconds() - nth,
        };
        return encodeMessage('EVENT', sign(person(index), template));
      }),
    );
    const turns = new Uint32Array(AUTHORS);
    return (sender) => frames[sender][turns[sender]++ % IN_FLIGHT];
  };
  return { connections, senders, stock };
}

/** Ingest in the open community. */
async function neighbour(_stage: Stage, connections: Connections): Promise<Flood> {
  const senders = await OPEN_NOTES.connect(connections, AUTHORS);
  const source = liveNotes(OPEN_NOTES, AUTHORS, ROOMS);
  const demand = new Demand(40_000);
  let frames: Buffer[] = [];
  const stock = (seconds: number): (() => Buffer | undefined) => {
    const lacking = demand.for(seconds + 0.5) + 2 * AUTHORS * IN_FLIGHT - frames.length;
    frames = frames.concat(source.sign(Math.max(0, lacking)).map(({ frame }) => frame));
    return () => frames.pop();
  };
  return { connections, senders, stock, demand };
}

/** Chat is the `steady` workload in private channels. */
export const floods: Trial = {
  name: 'floods',
  unit: 'ms p99',
  operation: 'chat frame',
  better: 'lower',
  bound: { figure: 50 },
  contenders(stage) {
    const { workspace, open } = stage;
    let chat: Promise<{ audience: Audience; play: Play }>;
    const gatherChat = async (connections: Connections): typeof chat => {
      const audience = await gather({ traffic: workspace, connections }, ROOMS);
      const filterOf = (index: number): object => ({
        kinds: [Kind.typing],
        '#h': [audience.source.topics[index % ROOMS]],
      });
      await connections.subscribe(audience.listeners, filterOf, ASIDE);
      return { audience, play: paced(audience, connections) };
    };
    const beside =
      (flood: typeof typing) =>
      async (connections: Connections): Promise<Play> => {
        const { audience, play } = await chat;
        return during(play, await flood(stage, connections, audience));
      };
    const alone = async (connections: Connections): Promise<Play> => {
      chat = gatherChat(connections);
      return (await chat).play;
    };
    return [
      { name: 'chat alone', relay: workspace.relay, prepare: alone },
      { name: 'typing flood', relay: workspace.relay, prepare: beside(typing) },
      { name: "neighbour's flood", relay: open, prepare: beside(neighbour) },
    ];
  },
};
