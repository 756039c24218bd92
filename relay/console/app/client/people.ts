import { readPubkey } from '../../../../schema/keys.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { getPeople, type Person, personOf } from '../../../client/people.ts';
import { revision } from './community.ts';
import { client, manage, query } from './http.ts';
import { me } from './session.ts';

export interface Named {
  readonly key: string;
  readonly name: string;
}

/** The relay's search finds the rest. */
const MOST_MEMBERS = 2000;
const MOST_FOUND = 8;
const KEPT_MS = 30_000;

const directories = new Map<string, Promise<Named[]>>();

/** Without case or accents. */
export const fold = (text: string): string => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().trim();

const named = ({ pubkey: key, name = '' }: Person): Named => ({ key, name });

async function readDirectory(channel: string | undefined): Promise<Named[]> {
  const keys = (await manage('listmembers', channel)).slice(0, MOST_MEMBERS).map(({ pubkey }) => pubkey);
  return [...(await getPeople(client, keys)).values()].map(named);
}

/** Someone who may not list the members finds people by the search alone. */
function directoryOf(channel: string | undefined): Promise<Named[]> {
  const name = JSON.stringify([me.peek(), revision.peek(), channel]);
  const known = directories.get(name);
  if (known) return known;
  const read = readDirectory(channel).catch(() => []);
  directories.set(name, read);
  setTimeout(() => directories.delete(name), KEPT_MS);
  return read;
}

/** The people that a name, the start of one or a key may mean. The members of `channel`, or of the community, come first. */
export async function findPeople(text: string, channel?: string): Promise<Named[]> {
  const [key, wanted] = [readPubkey(text), fold(text.replace(/^@/, ''))];
  if (key) return [{ key, name: text }];
  const search = { kinds: [Kind.profile], search: wanted, search_mode: 'prefix' as const, limit: MOST_FOUND };
  const [members, others] = await Promise.all([
    directoryOf(channel),
    wanted &&
      query(search).then(
        ({ events }) => events.map(personOf).map(named),
        () => [],
      ),
  ]);
  const isExact = ({ name }: Named): number => Number(fold(name) === wanted);
  const found = [...members.toSorted((a, b) => isExact(b) - isExact(a)), ...(others || [])].filter(({ name }) =>
    ` ${fold(name)}`.includes(` ${wanted}`),
  );
  return [...new Map(found.map((person) => [person.key, person])).values()].slice(0, MOST_FOUND);
}
