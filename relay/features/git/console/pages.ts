import { information } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Repositories } from './repositories.tsx';

export const pages: Pages = {
  repositories: {
    view: Repositories,
    needs: 'entry',
    label: 'Repositories',
    offered: () => information.value?.supported_nips.includes(34) === true,
  },
};
