import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Conversations, InboxLink, MenuButton, menuOpen, Section } from './chat/navigation.tsx';
import { Switcher } from './chat/switcher.tsx';
import { information, may, mayEnter } from './client/community.ts';
import type { PageEntry } from './client/page-entry.ts';
import { href, route } from './client/router.ts';
import { me } from './client/session.ts';
import { PAGES } from './pages.ts';
import { Person } from './ui/data.tsx';

export function admits({ needs }: PageEntry): boolean {
  if (needs === 'key') return me.value !== undefined;
  return needs === undefined || (needs === 'entry' ? mayEnter.value : may(needs));
}

const offered = (): [string, PageEntry][] =>
  Object.entries(PAGES).filter(([, entry]) => entry.label && admits(entry) && entry.offered?.() !== false);

function Links({ title, staff }: { title: string; staff: boolean }): JSX.Element | null {
  const entries = offered().filter(([, { needs }]) => ['moderate', 'manage', 'own'].includes(needs ?? '') === staff);
  if (entries.length === 0) return null;
  return (
    <Section title={title}>
      {entries.map(([name, { label }]) => (
        <a key={name} href={href([name])} aria-current={route.value.page === name ? 'page' : undefined}>
          {label}
        </a>
      ))}
    </Section>
  );
}

export function Menu(): JSX.Element {
  useEffect(() => route.subscribe(() => (menuOpen.value = false)), []);
  const inside = information.value && mayEnter.value;
  const pages = offered().map(([name, { label = '' }]) => [name, label] as const);
  // The link to the page that is open changes no address.
  const followed = ({ target }: MouseEvent): void => {
    if ((target as Element).closest('a')) menuOpen.value = false;
  };
  return (
    <header class={`menu ${menuOpen.value ? 'open' : ''}`}>
      <div class="brand">
        <MenuButton />
        <img src={document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href} alt="" width="28" height="28" />
        <a href="#/">{information.value?.name ?? location.hostname}</a>
      </div>
      {inside && <Switcher pages={me.value ? [['inbox', 'Inbox'], ...pages] : pages} />}
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: Enter on a link is a click too. */}
      <nav aria-label="Pages" onClick={followed}>
        {me.value && information.value && <InboxLink />}
        {inside && <Conversations />}
        <Links staff={false} title="Community" />
        <Links staff title="Manage" />
      </nav>
      {me.value ? (
        <a class="self" href="#/account">
          <span class="unseen">Your account:</span>
          <Person of={me.value} />
        </a>
      ) : (
        <a class="self button" href="#/signin">
          Sign in
        </a>
      )}
    </header>
  );
}
