import type { JSX } from 'preact';
import { npubOf } from '../../../../schema/keys.ts';
import { myRole } from '../client/community.ts';
import { givenName, profileOf, rename } from '../client/profiles.ts';
import { go } from '../client/router.ts';
import { identity, signOut } from '../client/session.ts';
import { backupOf, type Identity } from '../client/signers.ts';
import { Copy } from '../ui/data.tsx';
import { Button, Field, Form } from '../ui/forms.tsx';
import { Card, Page } from '../ui/page.tsx';

const SIGNERS = { browser: 'a key in this browser', extension: 'your extension', remote: 'your remote signer' };

export function Account(): JSX.Element {
  const self = identity.value as Identity;
  // A profile that was written here from nothing would replace the one that its owner has elsewhere.
  const editable = profileOf(self.pubkey) || (self.type === 'browser' && self.name !== undefined);
  const leave = (): void => {
    go('#/');
    signOut();
  };
  return (
    <Page
      title="Your account"
      layout="narrow"
      lead={`Signed in with ${SIGNERS[self.type]}, as ${myRole.value ?? 'a visitor'}.`}
      actions={<Button onClick={leave}>Sign out</Button>}
    >
      <Card title="Profile">
        {editable ? (
          <Form submit="Save" done="Saved." onSubmit={({ name }) => rename(name)}>
            <Field label="Your name" name="name" initial={givenName(self.pubkey)} required />
          </Form>
        ) : (
          <p class="muted">Your profile is not here yet. Add this relay to your usual client, and save it there.</p>
        )}
      </Card>
      <Card title="Public key" lead="Give it to an admin who wants to add you.">
        <Copy label="Public key" text={npubOf(self.pubkey)} />
      </Card>
      {self.type === 'browser' && (
        <Card title="Back up your key" lead="Clearing this site's data erases it. Whoever has it can act as you.">
          <details>
            <summary>Show the secret key</summary>
            <Copy label="Secret key" text={backupOf(self)} />
          </details>
        </Card>
      )}
    </Page>
  );
}
