import { myRole } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  workflows: {
    load: async () => (await import('./workflows.tsx')).Workflows,
    needs: 'write',
    label: 'Workflows',
  },
  approvals: {
    load: async () => (await import('./approvals.tsx')).Approvals,
    needs: 'entry',
    label: 'Approvals',
    offered: () => myRole.value !== undefined,
  },
};
