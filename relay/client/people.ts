import { unlessThrown } from '../../schema/errors.ts';
import { isRecord, type NostrEvent } from '../../schema/event.ts';
import { readPubkey } from '../../schema/keys.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Client } from './client.ts';

export interface Person {
  readonly pubkey: string;
  /** What the key calls itself, which proves nothing. */
  readonly name?: string;
  /** NIP-24. */
  readonly bot: boolean;
}

const LONGEST_NAME = 80;
const AT_ONCE = 500;

/** A profile's fields, or none if it is malformed. */
export function fieldsOf(profile: NostrEvent | undefined): Record<string, unknown> {
  const fields: unknown = unlessThrown(() => JSON.parse(profile?.content ?? '{}'));
  return isRecord(fields) ? fields : {};
}

export function personOf(profile: NostrEvent): Person {
  const { display_name, name, bot } = fieldsOf(profile);
  const given = [display_name, name].find((each): each is string => typeof each === 'string' && !!each.trim());
  return { pubkey: profile.pubkey, name: given?.trim().slice(0, LONGEST_NAME), bot: bot === true };
}

/** Those of the keys that have a profile which the client may read. */
export async function getPeople(client: Client, keys: Iterable<string>): Promise<Map<string, Person>> {
  const [people, wanted] = [new Map<string, Person>(), [...new Set(keys)]];
  while (wanted.length > 0) {
    const { events } = await client.query({
      kinds: [Kind.profile],
      authors: wanted.splice(0, AT_ONCE),
      limit: AT_ONCE,
    });
    for (const event of events) people.set(event.pubkey, personOf(event));
  }
  return people;
}

/** The members who have exactly this name, in any case. A visitor can take any name, and is left out. */
export async function membersCalled(client: Client, name: string): Promise<string[]> {
  const { events } = await client.query({
    kinds: [Kind.profile],
    search: `"${name.replaceAll('"', ' ')}"`,
    limit: 200,
  });
  const keys = events
    .filter((each) => personOf(each).name?.toLowerCase() === name.toLowerCase())
    .map(({ pubkey }) => pubkey);
  return keys.length === 0 ? [] : (await client.manage('getroles', keys)).map(({ pubkey }) => pubkey);
}

/** A key in hex or as an npub, or the name of exactly one member. */
export async function findPerson(client: Client, text: string): Promise<string> {
  const key = readPubkey(text);
  const found = key ? [key] : await membersCalled(client, text.replace(/^@/, ''));
  if (found.length === 1) return found[0];
  throw new Error(
    `${found.length === 0 ? 'No member is' : 'Several members are'} called ${JSON.stringify(text)}. Give an npub.`,
  );
}

/** Changes some fields of the key's profile, and keeps the others. It resolves to the profile that then stands. */
export async function updateProfile(client: Client, changes: Record<string, unknown>): Promise<NostrEvent> {
  const authors = [await client.requireSigner().getPublicKey()];
  const [before] = (await client.query({ kinds: [Kind.profile], authors })).events;
  const content = JSON.stringify({ ...fieldsOf(before), ...changes });
  const created_at = Math.max(client.now(), (before?.created_at ?? 0) + 1);
  return content === before?.content ? before : client.publish({ kind: Kind.profile, content, created_at });
}
