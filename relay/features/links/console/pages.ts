import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  links: { load: async () => (await import('./links.tsx')).Links, needs: 'own', label: 'Links' },
};
