import type { Pages } from '../../../console/app/client/page-entry.ts';
import { LastHour } from './last-hour.tsx';

export const pages: Pages = {
  top: { view: LastHour, needs: 'manage', label: 'Last hour' },
};
