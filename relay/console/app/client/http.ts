import { signal } from '@preact/signals';
import { Client } from '../../../client/client.ts';
import { UNREACHABLE } from '../../../client/refused.ts';

export type { Filter } from '../../../client/client.ts';
export { type Params, type Result, randomHex } from '../../../client/http.ts';
export { Refused } from '../../../client/refused.ts';

/** Why the connection is not as it should be. */
export const connectionProblem = signal<string>();

/** The SDK's client for this origin. Its signer is whoever is signed in. */
export const client = new Client({
  url: location.origin,
  onProblem(problem) {
    connectionProblem.value =
      problem === UNREACHABLE
        ? 'The connection to the relay was lost. Trying again…'
        : problem && `You could not be signed in: ${problem.message}`;
  },
});

export const request = client.request.bind(client);
export const signed = client.signed.bind(client);
export const manage = client.manage.bind(client);

export const ADDRESS = client.address;
export const reconnect = client.reconnect.bind(client);
export const subscribe = client.subscribe.bind(client);
export const query = client.query.bind(client);
export const publish = client.publish.bind(client);
