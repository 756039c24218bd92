import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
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

function Links({ title, staff }: { title?: string; staff: boolean }): JSX.Element | null {
  const entries = Object.entries(PAGES).filter(([, entry]) => {
    const forStaff = ['moderate', 'manage', 'own'].includes(entry.needs ?? '');
    return entry.label && forStaff === staff && admits(entry) && entry.offered?.() !== false;
  });
  if (entries.length === 0) return null;
  return (
    <div class="links">
      {title && <h2>{title}</h2>}
      {entries.map(([name, { label }]) => (
        <a key={name} href={href([name])} aria-current={route.value.page === name ? 'page' : undefined}>
          {label}
        </a>
      ))}
    </div>
  );
}

export function Menu(): JSX.Element {
  const [open, setOpen] = useState(false);
  useEffect(() => setOpen(false), [route.value]);
  return (
    <header class={`menu ${open ? 'open' : ''}`}>
      <div class="brand">
        <img src={document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href} alt="" width="28" height="28" />
        <a href="#/">{information.value?.name ?? location.hostname}</a>
        <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
          Menu
        </button>
      </div>
      <nav aria-label="Pages">
        <Links staff={false} />
        <Links staff title="Manage" />
      </nav>
      {me.value ? (
        <a class="self" href="#/account" aria-label="Your account">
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
