import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  agents: { load: async () => (await import('./agents.tsx')).Agents, needs: 'create-channel', label: 'Agents' },
};
