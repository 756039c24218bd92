import { information } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  repositories: {
    view: lazy(async () => (await import('./repositories.tsx')).Repositories),
    needs: 'entry',
    label: 'Repositories',
    offered: () => information.value?.supported_nips.includes(34) === true,
  },
};
