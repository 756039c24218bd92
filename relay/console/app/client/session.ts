import { computed, type Signal, signal } from '@preact/signals';
import { client } from './http.ts';
import { approvalUrl, type BrowserKey, type Identity, type LockedKey, signerOf } from './signers.ts';

/** A value that outlives the page, and is the same in all of its tabs. */
function kept<Value>(name: string): Signal<Value | null> {
  const read = (): Value | null => JSON.parse(localStorage.getItem(name) ?? 'null');
  const value = signal(read());
  value.subscribe((now) => localStorage.setItem(name, JSON.stringify(now)));
  addEventListener('storage', ({ key }) => {
    if (key === name) value.value = read();
  });
  return value;
}

export const identity = kept<Identity>('meridian:identity');
/** The browser's own key while it is in use, with the name that it has yet to publish. */
export const browserKey = kept<BrowserKey>('meridian:key');
export const me = computed(() => identity.value?.pubkey);

/** Each signed call takes a signature, which any signer but the browser's may show to its user. */
export const signsSilently = (): boolean => identity.value?.type === 'browser';

/** The keys that are not in use. One that an earlier version left here is unlocked, and may be an owner's only copy. */
export const keptKeys = kept<(LockedKey | BrowserKey)[]>('meridian:keys');

/** Without `key`, it removes the one that is kept. */
export function keep(pubkey: string, key?: LockedKey | BrowserKey): void {
  keptKeys.value = [...(key ? [key] : []), ...(keptKeys.peek() ?? []).filter((each) => each.pubkey !== pubkey)];
}

function setAside(inUse: string | undefined): void {
  const key = browserKey.peek();
  if (!key || key.pubkey === inUse) return;
  keep(key.pubkey, key);
  browserKey.value = null;
}

setAside(me.peek());

export function signIn(as: Identity): void {
  setAside(as.pubkey);
  if (as.type === 'browser') browserKey.value = as;
  approvalUrl.value = undefined;
  identity.value = as;
}

/** It leaves no secret behind, so `SignOut` first has a key of the browser's locked or backed up. */
export function signOut(): void {
  browserKey.value = null;
  identity.value = null;
}

identity.subscribe((now) => client.setSigner(now ? signerOf(now) : undefined));
