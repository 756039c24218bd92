import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  agents: { view: lazy(async () => (await import('./agents.tsx')).Agents), needs: 'create-channel', label: 'Agents' },
};
