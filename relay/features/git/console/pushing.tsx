import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { client } from '../../../console/app/client/http.ts';
import { Copy } from '../../../console/app/ui/data.tsx';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Card } from '../../../console/app/ui/page.tsx';

const HELPER = '~/.git-credential-meridian.mjs';

export function Pushing({ address, path }: { address: string; path: string }): JSX.Element {
  const [token, setToken] = useState<string>();
  const steps = [
    `curl -fo ${HELPER} ${location.origin}/console/git-credential-meridian.js`,
    `git config --global --replace-all credential.${location.origin}.helper ''`,
    `git config --global --add credential.${location.origin}.helper '!node ${HELPER} --key-file ~/.nostr-key'`,
    `git push ${address} HEAD`,
  ];
  return (
    <Card title="How to push" lead="Git signs in with your Nostr key. Cloning a private repository works the same way.">
      <div class="row">
        <Button onClick={async () => setToken(await client.httpToken(path, 'GET'))}>Make a push command</Button>
        <small>It needs nothing but git, and works for ten minutes, for this repository alone.</small>
      </div>
      {token && (
        <Copy label="Push command" text={`git -c "http.extraHeader=Authorization: ${token}" push ${address} HEAD`} />
      )}
      <details>
        <summary>Set it up for good</summary>
        <div class="stack">
          <p>
            This needs Node.js 20. Save your secret key, from <a href="#/account">your account</a>, in{' '}
            <code>~/.nostr-key</code>, and run:
          </p>
          <pre class="wrapped">{steps.join('\n')}</pre>
        </div>
      </details>
    </Card>
  );
}
