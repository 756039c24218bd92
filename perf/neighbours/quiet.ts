import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../relay/test/support/client.ts';
import { seededRandom } from '../load/random.ts';
import { owner } from '../load/venue.ts';
import { VOCABULARY } from '../search/vocabulary.ts';
import { TOPICS } from './communities.ts';

export interface Experience {
  /** In milliseconds. `bystander` is a write in the noisy community itself, from another address. */
  readonly delays: Record<'write' | 'query' | 'search' | 'connect' | 'bystander', number[]>;
  readonly failures: string[];
}

const PER_SECOND = { write: 20, query: 20, search: 20, connect: 5, bystander: 5 };

/** Ordinary use of the quiet community for some seconds, by the clock, at `speed` times the usual rates. */
export async function useQuietly(
  port: number,
  hosts: { quiet: string; noisy: string },
  seconds: number,
  speed = 1,
): Promise<Experience> {
  const random = seededRandom('quiet');
  const connect = (host: string): Promise<Client> => Client.connect(port, { host });
  const clients = await Promise.all([hosts.quiet, hosts.quiet, hosts.quiet, hosts.noisy].map(connect));
  const [writer, reader, searcher, bystander] = clients;
  const write = async (client: Client): Promise<void> => {
    // A new key's allowance would not last through a long trial.
    const { ok, message } = await client.publish(owner.sign());
    if (!ok) throw new Error(message);
  };
  const read = async (client: Client, filter: object): Promise<void> => {
    if ((await client.query({ ...filter, limit: 20 })).length === 0) throw new Error('it found nothing');
  };
  const steps = {
    write: () => write(writer),
    query: () => read(reader, { '#t': [`topic-${random(TOPICS)}`] }),
    search: () => read(searcher, { search: VOCABULARY[100 + random(400)] }),
    connect: async () => (await connect(hosts.quiet)).close(),
    bystander: () => write(bystander),
  };
  const experience: Experience = {
    delays: { write: [], query: [], search: [], connect: [], bystander: [] },
    failures: [],
  };
  const began = performance.now();
  const pace = async (name: keyof typeof steps): Promise<unknown> => {
    const underWay: Promise<unknown>[] = [];
    const rate = speed * PER_SECOND[name];
    for (let count = 0; count < seconds * rate; count++) {
      // A step is timed from when it was due, so a stall hides nothing.
      const due = began + ((count + random(1000) / 1000) * 1000) / rate;
      if (due > performance.now()) await sleep(due - performance.now());
      const failed = ({ message }: Error): unknown => experience.failures.push(`${name}: ${message.slice(0, 100)}`);
      underWay.push(
        steps[name]()
          .catch(failed)
          .then(() => experience.delays[name].push(performance.now() - due)),
      );
    }
    return Promise.all(underWay);
  };
  await Promise.all((Object.keys(steps) as (keyof typeof steps)[]).map(pace));
  await Promise.all(clients.map((client) => client.close()));
  return experience;
}
