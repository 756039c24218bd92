import { mode } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Trust } from './trust.tsx';

export const pages: Pages = {
  trust: { view: Trust, needs: 'own', label: 'Web of trust', offered: () => mode.value === 'curated' },
};
