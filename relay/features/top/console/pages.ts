import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  top: { load: async () => (await import('./last-hour.tsx')).LastHour, needs: 'manage', label: 'Last hour' },
};
