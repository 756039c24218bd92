import type { JSX } from 'preact';
import { npubOf } from '../../../../schema/keys.ts';
import { myRole } from '../client/community.ts';
import { givenName, profileOf, rename } from '../client/profiles.ts';
import { go } from '../client/router.ts';
import { identity } from '../client/session.ts';
import type { Identity } from '../client/signers.ts';
import { Copy } from '../ui/data.tsx';
import { Field, Form } from '../ui/forms.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Backup } from './backup.tsx';
import { SignOut } from './sign-out.tsx';

const SIGNERS = { browser: 'a key in this browser', extension: 'your extension', remote: 'your remote signer' };

export function Account(): JSX.Element {
  const self = identity.value as Identity;
  const elsewhere =
    !profileOf(self.pubkey) && 'If this key has a profile on other relays, a client may take this one for newer.';
  return (
    <Page
      title="Your account"
      layout="narrow"
      lead={`Signed in with ${SIGNERS[self.type]}, as ${myRole.value ?? 'a visitor'}.`}
      actions={<SignOut after={() => go('#/')} />}
    >
      <Card title="Profile">
        <Form submit="Save" done="Saved." onSubmit={({ name }) => rename(name)}>
          <Field
            label="Your name"
            name="name"
            initial={givenName(self.pubkey)}
            hint={elsewhere || undefined}
            maxLength={80}
            required
          />
        </Form>
      </Card>
      <Card title="Public key" lead="Give it to an admin who wants to add you.">
        <Copy label="Public key" text={npubOf(self.pubkey)} />
      </Card>
      {self.type === 'browser' && <Backup of={self} />}
    </Page>
  );
}
