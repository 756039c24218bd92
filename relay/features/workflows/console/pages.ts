import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Workflows } from './workflows.tsx';

export const pages: Pages = {
  workflows: { view: Workflows, needs: 'write', label: 'Workflows' },
};
