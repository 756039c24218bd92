import { information, myRole } from '../../../console/app/client/community.ts';
import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Pay, priceIn } from './pay.tsx';

export const pages: Pages = {
  pay: {
    view: Pay,
    label: 'Membership',
    offered: () => priceIn(information.value) !== undefined && myRole.value !== 'owner',
  },
  payments: { load: async () => (await import('./payments.tsx')).Payments, needs: 'own', label: 'Payments' },
};
