import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  top: { view: lazy(async () => (await import('./last-hour.tsx')).LastHour), needs: 'manage', label: 'Last hour' },
};
