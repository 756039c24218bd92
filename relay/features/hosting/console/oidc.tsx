import type { JSX } from 'preact';
import { request, signed } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { shortKey } from '../../../console/app/client/profiles.ts';
import { redirect, route } from '../../../console/app/client/router.ts';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Card, Loading, Page, Problem } from '../../../console/app/ui/page.tsx';
import { SignOut } from '../../../console/app/visitor/sign-out.tsx';
import type { Session } from '../register.ts';
import type { Admission } from '../staff.ts';

/** The pages that send a browser to an issuer, and where each asks for the address. */
const STARTS = { register: '/api/hosting/sign-in', staff: '/api/staff/sign-in' };
const PENDING = 'meridian:sign-in';
const CHOOSE = 'meridian:choose-account';
const SESSION = 'meridian:session';

interface Pending {
  readonly from: keyof typeof STARTS;
  readonly ticket: string;
  /** Its user has agreed to give up the key that they signed in with before. */
  readonly replace?: boolean;
}

const stored = <Value,>(name: string): Value | null => JSON.parse(sessionStorage.getItem(name) ?? 'null');

export const post = <Result,>(path: string, input?: unknown): Promise<Result> =>
  request(path, { method: 'POST', body: JSON.stringify(input) });

/** The hosting account's. It lasts as long as the tab, at most. */
export function currentSession(): string | undefined {
  const kept = stored<Session>(SESSION);
  return kept && kept.expires > Date.now() ? kept.session : undefined;
}

/** An issuer lets in whoever was last there, unless it is asked to `choose`. */
export async function goToIssuer(
  from: Pending['from'],
  { choose = !!stored(CHOOSE), replace = false } = {},
): Promise<void> {
  const { url, ticket } = await post<{ url: string; ticket: string }>(STARTS[from], { choose });
  sessionStorage.removeItem(CHOOSE);
  sessionStorage.setItem(PENDING, JSON.stringify({ from, ticket, replace }));
  location.assign(url);
}

export function endSession(): void {
  sessionStorage.removeItem(SESSION);
  sessionStorage.setItem(CHOOSE, 'true');
}

/** Resolves to the person's other key, if that stands in the way. */
async function finish(pending: Pending | null): Promise<string | undefined> {
  if (!pending) throw new Error('This sign-in did not start in this tab.');
  const returned = { ticket: pending.ticket, query: String(route.peek().query) };
  if (pending.from === 'staff') {
    const admission = await signed<Admission>('POST', '/api/staff/admission', {
      ...returned,
      replace: !!pending.replace,
    });
    if (admission.status === 'has_other_key') return admission.pubkey;
  } else sessionStorage.setItem(SESSION, JSON.stringify(await post('/api/hosting/sessions', returned)));
  redirect(pending.from === 'staff' ? '#/channels' : '#/register');
  return undefined;
}

function OtherKey({ of }: { of: string }): JSX.Element {
  return (
    <Page
      title="You already have a key here"
      lead={`You signed in before with ${shortKey(of)}. An account has one key at a time.`}
      layout="narrow"
    >
      <Card
        title="Use that key here too"
        lead="It keeps your private channels, direct messages, workflows and repositories."
      >
        <p>On your other device, open your account and back up the key. Then restore that backup here.</p>
        <div class="row">
          <SignOut label="Use another key" after={() => redirect('#/staff')} />
        </div>
      </Card>
      <Card
        title="Or replace it"
        lead="Do this if you have lost it. The old key is removed from the community, and nothing of it passes to this one."
      >
        <div class="row">
          <Button tone="danger" onClick={() => goToIssuer('staff', { replace: true })}>
            Replace my old key
          </Button>
        </div>
      </Card>
    </Page>
  );
}

/** Where an issuer sends the browser back to. */
export function Returned(): JSX.Element {
  const pending = stored<Pending>(PENDING);
  const { value: other, error } = useLoad(() => finish(pending));
  if (other) return <OtherKey of={other} />;
  return (
    <Page title={error ? 'You are not signed in' : 'Signing in'} layout="narrow">
      {error ? <Problem error={error} /> : <Loading />}
      {error && (
        <div class="row">
          {pending && (
            <Button tone="primary" onClick={() => goToIssuer(pending.from, { choose: true })}>
              Use another account
            </Button>
          )}
          <a
            class="button"
            href={pending ? `#/${pending.from}` : '/'}
            onClick={() => sessionStorage.setItem(CHOOSE, 'true')}
          >
            Start again
          </a>
        </div>
      )}
    </Page>
  );
}
