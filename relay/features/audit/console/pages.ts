import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Audit } from './audit.tsx';

export const pages: Pages = {
  audit: { view: Audit, needs: 'manage', label: 'Audit log' },
};
