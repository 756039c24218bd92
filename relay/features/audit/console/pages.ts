import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  audit: { load: async () => (await import('./audit.tsx')).Audit, needs: 'manage', label: 'Audit log' },
};
