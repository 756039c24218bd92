import { myRole } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  workflows: {
    view: lazy(async () => (await import('./workflows.tsx')).Workflows),
    needs: 'write',
    label: 'Workflows',
  },
  approvals: {
    view: lazy(async () => (await import('./approvals.tsx')).Approvals),
    needs: 'entry',
    label: 'Approvals',
    offered: () => myRole.value !== undefined,
  },
};
