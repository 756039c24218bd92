import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type BrowserKey, backupOf } from '../client/signers.ts';
import { Copy } from '../ui/data.tsx';
import { Ask } from '../ui/forms.tsx';
import { Card } from '../ui/page.tsx';
import { lockWith, PassphraseFields } from './sign-out.tsx';

export function Backup({ of }: { of: BrowserKey }): JSX.Element {
  const [locked, setLocked] = useState<string>();
  return (
    <Card
      title="Back up your key"
      lead="Clearing this site's data erases it. Restore a backup to sign in on another device."
    >
      <details>
        <summary>Show the secret key</summary>
        <div class="stack">
          <Copy label="Secret key" text={backupOf(of)} />
          <small>Whoever has it can act as you.</small>
        </div>
      </details>
      {locked && <Copy label="Locked key" text={locked} />}
      <div class="row">
        <Ask
          button="Make a locked backup"
          title="Lock a backup"
          submit="Lock it"
          onSubmit={async (values) => setLocked(await lockWith(of, values))}
        >
          <PassphraseFields />
        </Ask>
      </div>
    </Card>
  );
}
