import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { mayEnter } from '../client/community.ts';
import { redirect } from '../client/router.ts';
import { approvalUrl, browserKey, me, signIn, signOut } from '../client/session.ts';
import { fromBackup, fromBunker, fromExtension, newBrowserKey } from '../client/signers.ts';
import { ExternalLink, Person } from '../ui/data.tsx';
import { Ask, Button, Field, Form } from '../ui/forms.tsx';
import { Card } from '../ui/page.tsx';
import { Notice } from '../ui/states.tsx';

function ForgetKey(): JSX.Element {
  const forget = (): void => {
    browserKey.value = null;
  };
  return (
    <Ask button="Forget it" title="Forget this key?" submit="Forget the key" tone="danger" onSubmit={forget}>
      <p>Unless you have a backup, the key and every role that it holds are lost for good.</p>
    </Ask>
  );
}

/** The ways to sign in. Whoever shows it goes on once `me` has a value. */
export function SignIn(): JSX.Element {
  const kept = browserKey.value;
  return (
    <>
      {kept ? (
        <Card title="Welcome back" lead="This browser holds a key.">
          <Person of={kept.pubkey} />
          <div class="row">
            <Button tone="primary" onClick={() => signIn(kept)}>
              Continue with this key
            </Button>
            <ForgetKey />
          </div>
        </Card>
      ) : (
        <Card title="Start with a new key" lead="It is made in this browser and stays here. You can back it up later.">
          <Form submit="Create a key" onSubmit={({ name }) => signIn(newBrowserKey(name))}>
            <Field label="Your name" name="name" required />
          </Form>
        </Card>
      )}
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
          {!kept && (
            <Ask
              button="Restore a backup"
              title="Restore a backup"
              submit="Restore"
              onSubmit={({ nsec }) => signIn(fromBackup(nsec))}
            >
              <Field
                label="Secret key"
                name="nsec"
                type="password"
                placeholder="nsec1…"
                hint="This browser will keep it. A key that you use elsewhere is safer in an extension or a signer."
                required
              />
            </Ask>
          )}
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
    <Card title="Continue with this key" lead={lead}>
      <Person of={me.value} />
      <Form {...form} beside={<Button onClick={signOut}>Use another key</Button>} />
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
