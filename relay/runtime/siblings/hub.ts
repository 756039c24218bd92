import type { Worker } from 'node:cluster';
import { MemoryStateServer, type StateServer } from '../../../subsystems/state/index.ts';
import { type Call, type Delivery, MESSAGE_BYTES, type Methods, MOST_UNSENT_BYTES, type Reply } from './protocol.ts';

interface Member {
  readonly pod: Worker;
  readonly topics: Set<string>;
  unsent: number;
}

const ignore = (): void => undefined;

/** The supervisor's side: it does for its pods what Redis does for a cluster's. */
export class Hub {
  readonly #members = new Set<Member>();
  readonly #state = new MemoryStateServer();

  add(pod: Worker): void {
    const member: Member = { pod, topics: new Set(), unsent: 0 };
    const own: Omit<Methods, keyof StateServer> = {
      publish: async (topic, payload) => this.#publish(topic, payload),
      subscribe: async (topic) => void member.topics.add(topic),
      unsubscribe: async (topic) => void member.topics.delete(topic),
    };
    this.#members.add(member);
    pod.once('disconnect', () => this.#members.delete(member));
    pod.on('message', ({ type, id, method, args }: Call) => {
      if (type !== 'siblings:call') return;
      // A pod that has died cannot be answered.
      const reply = (outcome: Pick<Reply, 'result' | 'error'>): unknown =>
        pod.send({ type: 'siblings:reply', id, ...outcome } satisfies Reply, ignore);
      const server = method in own ? own : this.#state;
      (Reflect.apply(Reflect.get(server, method), server, args) as Promise<unknown>).then(
        (result) => reply({ result }),
        (error: Error) => reply({ error: error.message }),
      );
    });
  }

  #publish(topic: string, payload: Buffer): number {
    const bytes = payload.length + MESSAGE_BYTES;
    let holders = 0;
    for (const member of this.#members) {
      if (!member.topics.has(topic)) continue;
      holders++;
      if (member.unsent > MOST_UNSENT_BYTES) continue;
      member.unsent += bytes;
      member.pod.send({ type: 'siblings:delivery', topic, payload } satisfies Delivery, () => {
        member.unsent -= bytes;
      });
    }
    return holders;
  }
}
