import type { JSX } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { useChatState } from './chat/state/follow.ts';
import { information, mayEnter, myRole, refresh } from './client/community.ts';
import { connectionProblem, reconnect } from './client/http.ts';
import { useLoad } from './client/load.ts';
import type { PageEntry } from './client/page-entry.ts';
import { introduce, refetchProfiles } from './client/profiles.ts';
import { route } from './client/router.ts';
import { me } from './client/session.ts';
import { admits, Menu } from './menu.tsx';
import { PAGES } from './pages.ts';
import { Button } from './ui/forms.tsx';
import { Lazy } from './ui/lazy.tsx';
import { Await, Empty, Notice, Page, Problem } from './ui/page.tsx';
import { Approval, SignIn } from './visitor/sign-in.tsx';
import { SignOut } from './visitor/sign-out.tsx';
import { NoEntry } from './visitor/standing.tsx';

function Unavailable({ title, why }: { title: string; why: string }): JSX.Element {
  return (
    <Page title={title} layout="narrow">
      <Empty title={why}>
        <a href="#/">Go to the home page</a>
      </Empty>
    </Page>
  );
}

function Content({ entry }: { entry: PageEntry | undefined }): JSX.Element {
  const [error, reset] = useErrorBoundary();
  if (error) return <Problem error={error} retry={reset} />;
  if (!entry) return <Unavailable title="Not found" why="There is no such page." />;
  if (admits(entry)) return 'view' in entry ? <entry.view /> : <Lazy load={entry.load} />;
  if (me.value)
    return mayEnter.value ? <Unavailable title="No access" why="Your role does not include this page." /> : <NoEntry />;
  return (
    <Page title="Sign in" lead="On Nostr, your key is your account." layout="narrow">
      <SignIn />
    </Page>
  );
}

function Banners(): JSX.Element {
  return (
    <div class="banners">
      {connectionProblem.value && (
        <Notice tone="warn">
          <span>{connectionProblem.value}</span>
          <Button onClick={reconnect}>Try now</Button>
        </Notice>
      )}
      <Approval />
    </div>
  );
}

function Community({ entry }: { entry: PageEntry | undefined }): JSX.Element {
  const standing = useLoad(refresh, [me.value]);
  const main = useRef<HTMLElement>(null);
  const { page, args } = route.value;
  useChatState(!!standing.value, mayEnter.value);
  useEffect(() => {
    // A keyboard or a screen reader goes on from the new page, unless that has put the focus somewhere itself.
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
    main.current?.scrollTo(0, 0);
  }, [page, args.join('/')]);
  useEffect(() => {
    if (!standing.value || !mayEnter.value) return;
    refetchProfiles();
    // It is tried again when the key's role changes.
    introduce().catch(() => undefined);
  }, [standing.value, me.value, myRole.value]);
  return (
    <div class="shell">
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Menu key={me.value} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a page may have nothing else to focus */}
      <main ref={main} tabIndex={0}>
        <Banners />
        <Await for={standing}>{() => <Content key={`${page} ${me.value}`} entry={entry} />}</Await>
        {standing.error && information.value && me.value && (
          <div class="page">
            <SignOut />
          </div>
        )}
      </main>
    </div>
  );
}

export function Shell(): JSX.Element {
  const { page } = route.value;
  const entry = Object.hasOwn(PAGES, page) ? PAGES[page] : undefined;
  if (!entry?.bare) return <Community entry={entry} />;
  return (
    <main>
      <Content key={page} entry={entry} />
    </main>
  );
}
