import { computed, type Signal, signal, untracked } from '@preact/signals';
import type { NostrEvent } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { fieldsOf, personOf, updateProfile } from '../../../client/people.ts';
import { information } from './community.ts';
import { client, query, subscribe } from './http.ts';
import { fold } from './people.ts';
import { browserKey, me } from './session.ts';

export interface Profile {
  readonly createdAt: number;
  readonly name?: string;
  readonly fields: Record<string, unknown>;
}

const AT_ONCE = 500;

const profiles = new Map<string, Signal<Profile | undefined>>();
/** Rises once for each batch of profiles. */
const learnt = signal(0);
let learning = false;
let wanted: string[] = [];
let stopWatching: (() => void) | undefined;

function countLearnt(): void {
  learning = false;
  learnt.value++;
}

function learn(event: NostrEvent): void {
  const profile = profiles.get(event.pubkey);
  if (profile && event.created_at >= (profile.peek()?.createdAt ?? 0))
    profile.value = { createdAt: event.created_at, name: personOf(event).name, fields: fieldsOf(event) };
  if (!learning) setTimeout(countLearnt);
  learning = true;
}

/** A name that cannot be read is shown as its key, so a refusal here needs no message. */
function fetchWanted(): void {
  stopWatching?.();
  const authors = [...profiles.keys()].slice(-AT_ONCE);
  stopWatching = subscribe([{ kinds: [Kind.profile], authors, limit: 0 }], { event: learn });
  while (wanted.length > 0) {
    query({ kinds: [Kind.profile], authors: wanted.splice(0, AT_ONCE), limit: AT_ONCE }).then(
      ({ events }) => events.forEach(learn),
      () => undefined,
    );
  }
}

/** Asks again for every profile, as when the reader's access has changed. */
export function refetchProfiles(): void {
  wanted = [...profiles.keys()];
  if (wanted.length > 0) fetchWanted();
}

export function profileOf(key: string): Profile | undefined {
  if (!profiles.has(key)) {
    profiles.set(key, signal());
    if (wanted.push(key) === 1) setTimeout(fetchWanted);
  }
  return profiles.get(key)?.value;
}

export function shortKey(key: string): string {
  const npub = npubOf(key);
  return `${npub.slice(0, 10)}…${npub.slice(-4)}`;
}

export function givenName(key: string): string | undefined {
  return key === information.value?.self ? information.value.name : profileOf(key)?.name;
}

/** The community's roles by key, from its signed list, which in a large one has only the staff. */
const roles = signal<ReadonlyMap<string, string>>(new Map());

export function followRoles(): () => void {
  return subscribe([{ kinds: [Kind.memberList] }], {
    event: ({ tags }) => (roles.value = new Map(tags.map(([, key, role]) => [key, role]))),
  });
}

/** By its grant, or by its own word (NIP-24). */
export const isProgram = (key: string): boolean =>
  ['agent', 'app'].includes(roles.value.get(key) ?? '') || profileOf(key)?.fields.bot === true;

const nameCounts = computed(() => {
  const counts = new Map<string, number>();
  void learnt.value;
  for (const key of profiles.keys()) {
    const name = fold(untracked(() => givenName(key)) ?? '');
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return counts;
});

/** Anyone can take any name. It stands without its key only for a member, and only if no other known key has it. */
export function needsKey(key: string): boolean {
  const name = givenName(key);
  return !!name && (!roles.value.has(key) || (nameCounts.value.get(fold(name)) ?? 0) > 1);
}

export const nameOf = (key: string): string => givenName(key) ?? shortKey(key);

export async function rename(name: string): Promise<void> {
  learn(await updateProfile(client, { name, display_name: name }));
}

/** A key that was made here publishes its name once the community lets it. */
export async function introduce(): Promise<void> {
  const key = browserKey.peek();
  if (!key?.name || key.pubkey !== me.peek()) return;
  await rename(key.name);
  browserKey.value = { ...key, name: '' };
}
