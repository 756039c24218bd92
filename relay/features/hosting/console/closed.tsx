import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Refused, request } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { identity, me } from '../../../console/app/client/session.ts';
import { Page } from '../../../console/app/ui/page.tsx';
import { Backup } from '../../../console/app/visitor/backup.tsx';
import { Approval, SignIn } from '../../../console/app/visitor/sign-in.tsx';
import { SignOut } from '../../../console/app/visitor/sign-out.tsx';
import { Closed, useCommunity } from './manage.tsx';

const LOOK_MS = 5000;

const enter = (): void => location.replace('/');

/** Only an owner is told more, and only of what an owner closed. */
function ForOwner(): JSX.Element | undefined {
  const hosted = useCommunity('/api/community');
  const { value } = hosted;
  useEffect(() => {
    if (value?.state === 'active') enter();
  }, [value]);
  return value?.closedBy ? <Closed community={value} hosted={hosted} left={() => location.reload()} /> : undefined;
}

/** All that is left at the address of a closed or suspended community. A key that is kept for it can still be fetched. */
export function ClosedAddress(): JSX.Element {
  const look = (): Promise<unknown> => request('/info', { cache: 'no-store' }).then(enter, (error: unknown) => error);
  const refusal = useLoad(look, [], LOOK_MS).value;
  const suspended = refusal instanceof Refused && refusal.status === 403;
  const self = identity.value;
  return (
    <Page
      title={`${location.hostname} is ${suspended ? 'suspended' : 'closed'}`}
      lead={
        suspended
          ? 'Only the operator of this service can bring it back.'
          : 'Nobody can read or post here unless it is reopened.'
      }
      actions={self && <SignOut />}
      layout="narrow"
    >
      <Approval />
      {self && <ForOwner key={me.value} />}
      {self?.type === 'browser' && <Backup of={self} />}
      {!self && (
        <details>
          <summary>Sign in, to reopen it or to fetch your key</summary>
          <div class="stack">
            <SignIn />
          </div>
        </details>
      )}
    </Page>
  );
}
