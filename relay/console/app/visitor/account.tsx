import type { JSX } from 'preact';
import { npubOf } from '../../../../schema/keys.ts';
import { myRole } from '../client/community.ts';
import { findPeople, fold } from '../client/people.ts';
import { givenName, profileOf, rename } from '../client/profiles.ts';
import { go } from '../client/router.ts';
import { identity } from '../client/session.ts';
import type { Identity } from '../client/signers.ts';
import { confirm } from '../ui/confirm.tsx';
import { Copy } from '../ui/data.tsx';
import { Field, Form, type Values } from '../ui/forms.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Backup } from './backup.tsx';
import { SignOut } from './sign-out.tsx';

const SIGNERS = { browser: 'a key in this browser', extension: 'your extension', remote: 'your remote signer' };

export function Account(): JSX.Element {
  const self = identity.value as Identity;
  const elsewhere =
    !profileOf(self.pubkey) && 'If this key has a profile on other relays, a client may take this one for newer.';
  const save = async ({ name }: Values): Promise<void> => {
    const taken = (await findPeople(name)).some(
      (other) => other.key !== self.pubkey && fold(other.name) === fold(name),
    );
    if (taken)
      await confirm(
        `Someone here is called ${name} already`,
        'People could tell you apart only by your keys.',
        'Use it anyway',
      );
    await rename(name);
  };
  return (
    <Page
      title="Your account"
      layout="narrow"
      lead={`Signed in with ${SIGNERS[self.type]}, as ${myRole.value ?? 'a visitor'}.`}
      actions={<SignOut after={() => go('#/')} />}
    >
      <Card title="Profile">
        <Form submit="Save" done="Saved." onSubmit={save}>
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
