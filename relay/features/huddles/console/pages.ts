import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  huddle: { load: async () => (await import('./huddle.tsx')).Huddle, needs: 'key' },
};
