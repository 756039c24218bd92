import type { JSX } from 'preact';
import { request, signed } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { redirect, route } from '../../../console/app/client/router.ts';
import { Page } from '../../../console/app/ui/page.tsx';
import { Loading, Problem } from '../../../console/app/ui/states.tsx';
import type { Session } from '../register.ts';

/** The pages that send a browser to an issuer, and where each asks for the address. */
const STARTS = { register: '/api/hosting/sign-in', staff: '/api/staff/sign-in' };
const PENDING = 'meridian:sign-in';
const SESSION = 'meridian:session';

interface Pending {
  readonly from: keyof typeof STARTS;
  readonly ticket: string;
}

const stored = <Value,>(name: string): Value | null => JSON.parse(sessionStorage.getItem(name) ?? 'null');

export const post = <Result,>(path: string, input?: unknown): Promise<Result> =>
  request(path, { method: 'POST', body: JSON.stringify(input) });

/** The hosting account's. It lasts as long as the tab, at most. */
export function currentSession(): string | undefined {
  const kept = stored<Session>(SESSION);
  return kept && kept.expires > Date.now() ? kept.session : undefined;
}

export async function goToIssuer(from: Pending['from']): Promise<void> {
  const { url, ticket } = await post<{ url: string; ticket: string }>(STARTS[from]);
  sessionStorage.setItem(PENDING, JSON.stringify({ from, ticket }));
  location.assign(url);
}

export function endSession(): void {
  sessionStorage.removeItem(SESSION);
}

async function finish(pending: Pending | null): Promise<void> {
  if (!pending) throw new Error('This sign-in did not start in this tab.');
  const returned = { ticket: pending.ticket, query: String(route.peek().query) };
  if (pending.from === 'staff') await signed('POST', '/api/staff/admission', returned);
  else sessionStorage.setItem(SESSION, JSON.stringify(await post('/api/hosting/sessions', returned)));
  redirect(pending.from === 'staff' ? '#/channels' : '#/register');
}

/** Where an issuer sends the browser back to. */
export function Returned(): JSX.Element {
  const pending = stored<Pending>(PENDING);
  const { error } = useLoad(() => finish(pending));
  return (
    <Page title={error ? 'You are not signed in' : 'Signing in'} layout="narrow">
      {error ? <Problem error={error} /> : <Loading />}
      {error && (
        <a class="button primary" href={pending ? `#/${pending.from}` : '/'}>
          Start again
        </a>
      )}
    </Page>
  );
}
