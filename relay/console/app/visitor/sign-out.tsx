import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { givenName } from '../client/profiles.ts';
import { browserKey, identity, keep, keptKeys, signOut } from '../client/session.ts';
import { type BrowserKey, backupOf, lock } from '../client/signers.ts';
import { Copy } from '../ui/data.tsx';
import { Ask, Button, Check, Field, type Values } from '../ui/forms.tsx';

const SHORTEST_PASSPHRASE = 8;
const FATES = [
  ['lock', 'Keep it here, locked by a passphrase'],
  ['remove', 'Remove it from this browser'],
] as const;

export function PassphraseFields(): JSX.Element {
  return (
    <>
      <Field label="Passphrase" name="passphrase" type="password" hint="Nobody can reset it for you." required />
      <Field label="The same again" name="again" type="password" required />
    </>
  );
}

export function lockWith(key: BrowserKey, { passphrase, again }: Values): Promise<string> {
  if (passphrase.length < SHORTEST_PASSPHRASE)
    throw new Error(`A passphrase has ${SHORTEST_PASSPHRASE} characters or more.`);
  if (passphrase !== again) throw new Error('The two passphrases differ.');
  return lock(key, passphrase);
}

function Fate({ of }: { of: BrowserKey }): JSX.Element {
  const [fate, choose] = useState('lock');
  return (
    <>
      <p>Your key is your account, and this browser may hold the only copy.</p>
      <Field label="Your key" name="fate" options={FATES} onChoose={choose} />
      {fate === 'lock' ? (
        <PassphraseFields />
      ) : (
        <>
          <Copy label="Secret key" text={backupOf(of)} />
          <Check label="I have saved this secret key in a safe place" name="saved" />
        </>
      )}
    </>
  );
}

/** The one way out. A key of the browser's is first locked, or removed once it is backed up. */
export function SignOut({ label = 'Sign out', after }: { label?: string; after?(): void }): JSX.Element {
  const self = identity.value;
  const leave = (): void => {
    after?.();
    signOut();
  };
  const isLocked = keptKeys.value?.some((key) => key.pubkey === self?.pubkey && 'ncryptsec' in key);
  if (self?.type !== 'browser' || isLocked) return <Button onClick={leave}>{label}</Button>;
  const submit = async (values: Values): Promise<void> => {
    const { pubkey } = self;
    if (values.fate === 'remove' && !values.saved)
      throw new Error('Save the key first. Without it, its roles are lost for good.');
    const name = browserKey.peek()?.name;
    const ncryptsec = values.fate === 'lock' && (await lockWith(self, values));
    keep(pubkey, ncryptsec ? { pubkey, ncryptsec, name, label: givenName(pubkey) || name } : undefined);
    leave();
  };
  return (
    <Ask button={label} title="Sign out" submit="Sign out now" onSubmit={submit}>
      <Fate of={self} />
    </Ask>
  );
}
