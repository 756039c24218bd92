// Makes messages into stream frames, with the topic as the key.
import type { Client } from '../../client/client.ts';
import { asError, Refused } from '../../client/refused.ts';
import { writeSealedStream } from '../../client/sealed-streams-writer.ts';
import { writeStream } from '../../client/streams.ts';
import { batched } from './batched.ts';
import type { Route } from './config.ts';
import type { Message } from './events.ts';

type Send = (message: Message) => Promise<void>;
type Tell = (error: Error) => void;

async function open(client: Client, route: Route, warn: Tell, fail: Tell): Promise<Send> {
  const { channel, stream: name = '', as, sealed } = route;
  let ended: Error | undefined;
  const writer = await (sealed ? writeSealedStream : writeStream)(
    client,
    { channel, name, contract: as === 'conflated' ? as : 'volatile' },
    {
      onProblem: (problem) => problem && warn(problem),
      onEnd(cause) {
        // Not as a refusal, which would be taken for one of a single message.
        ended = new Error(`The stream ${name} has ended. ${cause.message}`);
        fail(ended);
      },
    },
  );
  const flush = batched<void, void>(async () => {
    await writer.flush().catch((error) => {
      if (!ended) warn(new Error(`Frames of the stream ${name} may have been lost. ${asError(error).message}`));
    });
    if (ended) throw ended;
    return [];
  });
  return async ({ topic, payload }) => {
    try {
      writer.send(payload, topic);
    } catch (error) {
      throw error instanceof RangeError ? new Refused(`invalid: ${error.message}`) : (ended ?? error);
    }
    return flush();
  };
}

/** Opens each stream that the routes name, once. */
export async function frameSender(
  client: Client,
  routes: readonly Route[],
  warn: Tell,
  fail: Tell,
): Promise<(route: Route, message: Message) => Promise<void>> {
  const byStream = new Map<string, Send>();
  const byRoute = new Map<Route, Send>();
  for (const route of routes.filter(({ stream }) => stream)) {
    const stream = JSON.stringify([route.channel, route.stream, route.as, route.sealed]);
    const send = byStream.get(stream) ?? (await open(client, route, warn, fail));
    byStream.set(stream, send);
    byRoute.set(route, send);
  }
  return (route, message) => (byRoute.get(route) as Send)(message);
}
