import { information } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  repositories: {
    load: async () => (await import('./repositories.tsx')).Repositories,
    needs: 'entry',
    label: 'Repositories',
    offered: () => information.value?.supported_nips.includes(34) === true,
  },
};
