import { mode } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  trust: {
    view: lazy(async () => (await import('./trust.tsx')).Trust),
    needs: 'own',
    label: 'Web of trust',
    offered: () => mode.value === 'curated',
  },
};
