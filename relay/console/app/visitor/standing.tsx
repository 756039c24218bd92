import type { JSX } from 'preact';
import { information, myRole, standing } from '../client/community.ts';
import { Time } from '../ui/data.tsx';
import { Card, Page } from '../ui/page.tsx';

export const until = (end: string | null | undefined): JSX.Element | '' =>
  end ? (
    <>
      {' '}
      until <Time at={end} />
    </>
  ) : (
    ''
  );

export function Contact({ lead = 'You can write to' }: { lead?: string }): JSX.Element | null {
  const { contact } = information.value ?? {};
  if (!contact) return null;
  return (
    <p class="muted">
      {lead} <code>{contact.replace(/^(nostr|mailto):/, '')}</code>
    </p>
  );
}

/** Why the signed-in key is kept out or silenced, unless it simply was never here. */
export function obstacle(): JSX.Element | undefined {
  const { ban, timeout, expired, removed, startsAt } = standing.value ?? {};
  const card = (title: string, text: JSX.Element | string, next = <Contact />): JSX.Element => (
    <Card title={title}>
      <p>{text}</p>
      {next}
    </Card>
  );
  if (ban)
    return card(
      'You are banned',
      <>A moderator has banned this key{until(ban.until)}. An invite does not lift that.</>,
    );
  if (timeout) return card('You are timed out', <>You can read, but not post{until(timeout.until)}.</>);
  if (myRole.value) return undefined;
  if (startsAt)
    return card(
      'Your access has not started',
      <>
        It starts on <Time at={startsAt} />.
      </>,
    );
  if (expired?.signIn) {
    const again = (
      <a class="button primary" href="#/staff">
        Sign in again
      </a>
    );
    return card(
      'Your sign-in has lapsed',
      'Sign in with your work account, and your channels and workflows are back.',
      again,
    );
  }
  if (expired?.until)
    return card(
      'Your access has ended',
      <>
        It ended on <Time at={expired.until} />. An admin can renew it.
      </>,
    );
  return removed ? card('You are no longer a member', 'To come back, you need a new invite.') : undefined;
}

/** In place of a page that a key cannot enter. */
export function NoEntry(): JSX.Element {
  return (
    <Page title="No access" layout="narrow">
      {obstacle() ?? (
        <Card title="You are not a member of this community">
          <a href="#/">See how to join</a>
        </Card>
      )}
    </Page>
  );
}
