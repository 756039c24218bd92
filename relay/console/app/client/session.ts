import { computed, type Signal, signal } from '@preact/signals';
import { client } from './http.ts';
import { approvalUrl, type BrowserKey, type Identity, signerOf } from './signers.ts';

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
/** Signing out leaves this, since it may be the only copy of an owner's key. */
export const browserKey = kept<BrowserKey>('meridian:key');
export const me = computed(() => identity.value?.pubkey);
export { approvalUrl };

export function signIn(as: Identity): void {
  if (as.type === 'browser') browserKey.value = as;
  approvalUrl.value = undefined;
  identity.value = as;
}

export function signOut(): void {
  identity.value = null;
}

identity.subscribe((now) => client.setSigner(now ? signerOf(now) : undefined));
