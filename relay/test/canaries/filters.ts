import { Kind, privacyOf } from '../../../schema/kinds.ts';
import { Client } from '../support/client.ts';
import { call } from '../support/http.ts';
import type { Asker, Planted } from './plant.ts';
import type { Exchange } from './sweep.ts';

/** Negentropy's opening message for a client that has nothing, to which the relay lists every id. */
const NO_IDS = '6100000200';

/** One filter for each index and each check of a filter. */
function filtersOf({ community, known, events, canaries }: Planted): Record<string, unknown>[] {
  const kinds = [...new Set([...Object.values(Kind), ...events.map(({ kind }) => kind)])];
  const shared = kinds.filter((kind) => !privacyOf(kind));
  return [
    {},
    { kinds: shared },
    { kinds: kinds.filter(privacyOf) },
    { ids: events.map(({ id }) => id) },
    { authors: [...known.keys, community.self] },
    { authors: known.keys, kinds: [30_023, Kind.repository] },
    { '#p': known.keys },
    { '#e': known.ids },
    { '#A': known.addresses },
    { '#d': [...known.channels, known.repository] },
    ...known.channels.flatMap((id) => [
      { '#h': [id] },
      { '#h': [id], kinds: shared },
      { '#d': [id], kinds: [39_000, 39_002] },
    ]),
    ...canaries
      .filter(({ name }) => /^(a|an) .*(message|edit|article|comment)$/.test(name))
      .map(({ word }) => ({ search: word })),
  ];
}

/** What only `POST /query` offers. */
function viewsOf({ known }: Planted): object[] {
  return [
    { feed_types: ['mentions'] },
    ...known.channels.flatMap((id) => [
      { '#h': [id], top_level: true, include_aux: true, include_summaries: true },
      { '#h': [id], kinds: [Kind.typing], authors: known.keys },
    ]),
  ];
}

/** Each filter by REQ, COUNT and NEG-OPEN, those that were not refused over HTTP too, and what has come live. */
export async function askFilters(planted: Planted, { key, client: listener }: Asker, port: number) {
  const { host } = planted.community;
  const client = await Client.connect(port, { host });
  if (key) await client.auth(key);
  const exchanges: Exchange[] = [];
  // No answer repeats its filter, so a canary counts even where the filter has it.
  const note = (way: string, filter: unknown, answer: unknown, excess = false) =>
    exchanges.push({
      way: `${way} ${JSON.stringify(filter).slice(0, 80)}`,
      request: '',
      answer: JSON.stringify(answer),
      excess,
    });
  const post = async (path: string, body: unknown) => (await call(port, path, { host, as: key, body })).json;
  const allowed = [];
  const shown = new Set<string>();
  const filters = filtersOf(planted);
  // Requests that come together share their round trips to Postgres.
  const answers = await Promise.all(
    filters.map((filter, i) =>
      Promise.all([client.subscribe(`stored${i}`, filter), client.count(filter).catch((error) => error.message)]),
    ),
  );
  for (const [i, filter] of filters.entries()) {
    const [{ events, closed }, count] = answers[i];
    client.send('NEG-OPEN', 'sync', filter, NO_IDS);
    note('REQ', filter, [events, closed]);
    note('COUNT', filter, count, count > events.length);
    note('NEG-OPEN', filter, await client.take(([, id]) => id === 'sync'));
    if (!closed) allowed.push(filter);
    for (const { id } of events) shown.add(id);
  }
  await client.close();
  for (let at = 0; at < allowed.length; at += 10) note('/query', at, await post('/query', allowed.slice(at, at + 10)));
  const { count = 0 } = await post('/count', [{}]);
  note('/count', {}, count, count > shown.size);
  await Promise.all(viewsOf(planted).map(async (view) => note('/query', view, await post('/query', [view]))));
  if (listener.socket.readyState === listener.socket.OPEN) await listener.settle();
  note('live', {}, listener.frames);
  return exchanges;
}
