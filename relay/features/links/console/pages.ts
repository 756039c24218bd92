import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  links: { view: lazy(async () => (await import('./links.tsx')).Links), needs: 'own', label: 'Links' },
};
