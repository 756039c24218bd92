import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { mayEnter } from '../client/community.ts';
import { shortKey } from '../client/profiles.ts';
import { redirect } from '../client/router.ts';
import { keep, keptKeys, me, signIn } from '../client/session.ts';
import {
  approvalUrl,
  type BrowserKey,
  backupOf,
  fromBackup,
  fromBunker,
  fromExtension,
  type LockedKey,
  newBrowserKey,
} from '../client/signers.ts';
import { Copy, ExternalLink, Person } from '../ui/data.tsx';
import { Ask, Button, Danger, Field, Form, type Values } from '../ui/forms.tsx';
import { Card, Notice } from '../ui/page.tsx';
import { SignOut } from './sign-out.tsx';

function Kept({ of: key }: { of: LockedKey | BrowserKey }): JSX.Element {
  const { pubkey, name } = key;
  const locked = 'ncryptsec' in key ? key : undefined;
  const enter = async ({ passphrase }: Values): Promise<void> =>
    signIn('secret' in key ? key : { ...(await fromBackup(key.ncryptsec, passphrase)), name });
  const forget = (
    <Danger verb="Forget" what="this key" button="Forget it" submit="Forget the key" run={() => keep(pubkey)}>
      <p>Unless you have a backup, the key and every role that it holds are lost for good.</p>
      <Copy label="Its backup" text={'secret' in key ? backupOf(key) : key.ncryptsec} />
    </Danger>
  );
  return (
    <Card
      title={locked?.label ? `Welcome back, ${locked.label}` : 'Welcome back'}
      lead={`This browser holds the key ${shortKey(pubkey)}.`}
      actions={forget}
    >
      <Form submit={locked ? 'Unlock' : 'Continue with this key'} onSubmit={enter}>
        {locked && <Field label="Passphrase" name="passphrase" type="password" required />}
      </Form>
    </Card>
  );
}

/** The ways to sign in. Whoever shows it goes on once `me` has a value. */
export function SignIn(): JSX.Element {
  const kept = keptKeys.value ?? [];
  return (
    <>
      {kept.map((key) => (
        <Kept key={key.pubkey} of={key} />
      ))}
      <Card title="Start with a new key" lead="It is made in this browser and stays here. You can back it up later.">
        <Form
          submit="Create a key"
          tone={kept.length > 0 ? 'plain' : 'primary'}
          onSubmit={({ name }) => signIn(newBrowserKey(name))}
        >
          <Field label="Your name" name="name" maxLength={80} required />
        </Form>
      </Card>
      <Card title="Use a key that you have">
        <div class="row">
          <Button onClick={async () => signIn(await fromExtension())}>Browser extension</Button>
          <Ask
            button="Remote signer"
            title="Sign in with a remote signer"
            submit="Connect"
            onSubmit={async ({ address }) => signIn(await fromBunker(address))}
          >
            <Field
              label="Bunker address"
              name="address"
              placeholder="bunker://…"
              hint="Copy it from your signer (NIP-46), and approve the request there."
              required
            />
          </Ask>
          <Ask
            button="Restore a backup"
            submit="Restore"
            onSubmit={async ({ nsec, passphrase }) => signIn(await fromBackup(nsec, passphrase))}
          >
            <Field
              label="Secret key"
              name="nsec"
              type="password"
              placeholder="nsec1… or ncryptsec1…"
              hint="This browser will keep it. A key that you use elsewhere is safer in an extension or a signer."
              required
            />
            <Field label="Passphrase, if it has one" name="passphrase" type="password" />
          </Ask>
        </div>
      </Card>
    </>
  );
}

/** Where signing in leads. */
export function SignedIn(): null {
  useEffect(() => redirect(mayEnter.value ? '#/channels' : '#/'), []);
  return null;
}

/** Asks for a key if there is none, and then whether to go on with it. */
export function WithKey({ lead, ...form }: { lead?: string; submit: string; onSubmit(): unknown }): JSX.Element {
  if (!me.value) return <SignIn />;
  return (
    <Card title="Continue with this key" lead={lead} actions={<SignOut label="Use another key" />}>
      <Person of={me.value} />
      <Form {...form} />
    </Card>
  );
}

/** Shown while a remote signer waits for its user. */
export function Approval(): JSX.Element | null {
  if (!approvalUrl.value) return null;
  return (
    <Notice tone="warn">
      <ExternalLink to={approvalUrl.value} text="Your signer asks you to approve this request" />
    </Notice>
  );
}
