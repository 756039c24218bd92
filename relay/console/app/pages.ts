import featurePages from 'features:pages';
import { Channels } from './chat/channels.tsx';
import type { Pages } from './client/page-entry.ts';
import { Account } from './visitor/account.tsx';
import { Home } from './visitor/home.tsx';
import { SignedIn } from './visitor/sign-in.tsx';

export const PAGES: Pages = {
  '': { view: Home, label: 'Home' },
  channels: { view: Channels, needs: 'entry' },
  inbox: { load: async () => (await import('./chat/inbox.tsx')).Inbox, needs: 'key' },
  channel: { load: async () => (await import('./channel/page.tsx')).ChannelPage, needs: 'entry' },
  overview: {
    load: async () => (await import('./owner/overview.tsx')).Overview,
    needs: 'manage',
    label: 'Overview',
  },
  ...featurePages,
  settings: {
    load: async () => (await import('./owner/settings.tsx')).Settings,
    needs: 'manage',
    label: 'Settings',
  },
  signin: { view: SignedIn, needs: 'key' },
  account: { view: Account, needs: 'key' },
};
