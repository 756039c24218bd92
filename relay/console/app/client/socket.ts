import { client } from './http.ts';

export type { Filter } from '../../../client/client.ts';
export { connectionProblem } from './http.ts';

export const ADDRESS = client.address;
export const reconnect = client.reconnect.bind(client);
export const subscribe = client.subscribe.bind(client);
export const query = client.query.bind(client);
export const publish = client.publish.bind(client);
