import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  audit: { view: lazy(async () => (await import('./audit.tsx')).Audit), needs: 'manage', label: 'Audit log' },
};
