import type { Wire, WireEvents } from '../../../subsystems/bus/index.ts';
import type { StateConnection } from '../../../subsystems/state/index.ts';
import { type Call, type Delivery, MESSAGE_BYTES, type Methods, MOST_UNSENT_BYTES, type Reply } from './protocol.ts';

const TIMEOUT_MS = 2000;

const ignore = (): undefined => undefined;

/** A pod's side. The channel lasts as long as the pod, since Node ends a pod whose supervisor has gone. */
export function connectSupervisor() {
  const waiting = new Map<number, (reply: Pick<Reply, 'result' | 'error'>) => void>();
  let calls = 0;
  let unsent = 0;
  const state: StateConnection = {
    ready: true,
    put: (...args) => call('put', args),
    get: (...args) => call('get', args),
    enlist: (...args) => call('enlist', args),
    listed: (...args) => call('listed', args),
    addCounts: (...args) => call('addCounts', args),
    close: ignore,
  };
  process.on('message', (reply: Reply) => {
    if (reply.type === 'siblings:reply') waiting.get(reply.id)?.(reply);
  });

  function call<Name extends keyof Methods>(
    method: Name,
    args: Parameters<Methods[Name]>,
    size = 0,
  ): ReturnType<Methods[Name]> {
    return new Promise((resolve, reject) => {
      if (unsent > MOST_UNSENT_BYTES) throw new Error('The supervisor is not reading');
      const id = calls++;
      const settle = ({ result, error }: Pick<Reply, 'result' | 'error'>): void => {
        clearTimeout(timer);
        waiting.delete(id);
        if (error === undefined) resolve(result);
        else reject(new Error(error));
      };
      const timer = setTimeout(settle, TIMEOUT_MS, { error: 'The supervisor did not answer' });
      waiting.set(id, settle);
      unsent += size + MESSAGE_BYTES;
      process.send?.({ type: 'siblings:call', id, method, args } satisfies Call, undefined, undefined, () => {
        unsent -= size + MESSAGE_BYTES;
      });
    }) as ReturnType<Methods[Name]>;
  }

  return {
    state,
    openWire(ownTopic: string, events: WireEvents): Wire {
      const deliver = ({ type, topic, payload }: Delivery): void => {
        if (type === 'siblings:delivery') events.message(topic, payload);
      };
      const wire = {
        up: false,
        publish: (topic, payload) => call('publish', [topic, payload], payload.length).catch(ignore),
        subscribe: (topic) =>
          call('subscribe', [topic]).then(
            () => true,
            () => false,
          ),
        unsubscribe: (topic) => void call('unsubscribe', [topic]).catch(ignore),
        close: async () => {
          wire.up = false;
          process.off('message', deliver);
          // Calls are taken in order, so by its answer all that was published has been passed on.
          await call('unsubscribe', [ownTopic]).catch(ignore);
        },
      } satisfies Wire as Wire & { up: boolean };
      process.on('message', deliver);
      // Whatever is sent later is taken later, so it need not wait for the answer.
      void wire.subscribe(ownTopic);
      queueMicrotask(() => {
        wire.up = true;
        events.up();
      });
      return wire;
    },
  };
}
