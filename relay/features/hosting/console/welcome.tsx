import type { JSX } from 'preact';
import { route } from '../../../console/app/client/router.ts';
import { keptKeys, me, signIn } from '../../../console/app/client/session.ts';
import { fromBackup } from '../../../console/app/client/signers.ts';
import { Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { Card, Page } from '../../../console/app/ui/page.tsx';
import { SignedIn, SignIn } from '../../../console/app/visitor/sign-in.tsx';

/** Takes in the key that was made at the hosting host. The secret is pasted, so that no link or history ever holds it. */
export function Welcome(): JSX.Element {
  if (me.value) return <SignedIn />;
  const enter = async ({ nsec, name }: Values): Promise<void> => signIn({ ...(await fromBackup(nsec)), name });
  return (
    <Page title="Welcome to your community" layout="narrow">
      {keptKeys.value?.length ? (
        <SignIn />
      ) : (
        <Card title="Bring your key" lead="Paste the secret key that you copied when you registered.">
          <Form submit="Go in" onSubmit={enter}>
            <Field label="Secret key" name="nsec" type="password" placeholder="nsec1…" required />
            <Field label="Your name" name="name" initial={route.value.query.get('name') ?? ''} required />
          </Form>
        </Card>
      )}
    </Page>
  );
}
