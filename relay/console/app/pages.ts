import featurePages from 'features:pages';
import { Channels } from './chat/channels.tsx';
import type { Pages } from './client/page-entry.ts';
import { Overview } from './owner/overview.tsx';
import { Settings } from './owner/settings.tsx';
import { Account } from './visitor/account.tsx';
import { Home } from './visitor/home.tsx';
import { SignedIn } from './visitor/sign-in.tsx';

export const PAGES: Pages = {
  '': { view: Home, label: 'Home' },
  channels: { view: Channels, needs: 'entry', label: 'Channels' },
  overview: { view: Overview, needs: 'manage', label: 'Overview' },
  ...featurePages,
  settings: { view: Settings, needs: 'manage', label: 'Settings' },
  signin: { view: SignedIn, needs: 'key' },
  account: { view: Account, needs: 'key' },
};
