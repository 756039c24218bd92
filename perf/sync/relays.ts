import type { Relay } from '../relays/relay.ts';

/** The answer of `/events` or `/count`. */
export async function post<T>({ urls }: Relay, path: string, body: unknown): Promise<T> {
  const response = await fetch(`http://${urls[0].host}${path}`, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path} answered ${await response.text()}`);
  return (await response.json()) as T;
}

export async function count(relay: Relay, filter: object): Promise<number> {
  return (await post<{ count: number }>(relay, '/count', [filter])).count;
}
