import { mode } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  trust: {
    load: async () => (await import('./trust.tsx')).Trust,
    needs: 'own',
    label: 'Web of trust',
    offered: () => mode.value === 'curated',
  },
};
