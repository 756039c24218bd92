import { paymentTables } from '../../../subsystems/payments/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addPaymentCommands } from './cli.ts';
import { invoicesOf, WATCH } from './invoices.ts';
import { PAYMENT_METHODS } from './methods.ts';
import { addPaymentRoutes } from './routes.ts';

export { isPaid } from './membership.ts';

export const payments: Feature<typeof PAYMENT_METHODS> = {
  name: 'payments',
  tables: paymentTables,
  methods: PAYMENT_METHODS,
  routes: addPaymentRoutes,
  cli: addPaymentCommands,
  jobs: (tenants) => ({
    // Someone may have paid, so it is never given up.
    [WATCH]: {
      attempts: Number.POSITIVE_INFINITY,
      backoffMs: 1000,
      run: tenants.forJob((tenant, job) => invoicesOf(tenant).watch(job)),
    },
  }),
  information({ view: { community } }, _pod, { base }) {
    const { price } = community.settings;
    return (
      price && {
        payments_url: `${base}/#/pay`,
        fees: { subscription: [{ amount: price.sats * 1000, unit: 'msats', period: price.seconds }] },
        limitation: { payment_required: community.mode !== 'open' },
      }
    );
  },
};
