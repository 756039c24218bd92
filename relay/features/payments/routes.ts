import { isHex } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Price } from '../../../subsystems/payments/index.ts';
import type { Caller } from '../../core/http/caller.ts';
import { withCaller } from '../../core/http/calls.ts';
import { signer } from '../../core/http/management.ts';
import type { App } from '../../core/http/slots.ts';
import { jsonResponse } from '../../core/transport/responses.ts';
import { invoicesOf } from './invoices.ts';

export interface ShownInvoice extends Price {
  readonly id: string;
  readonly bolt11: string;
  readonly expires: string;
}

async function postInvoice(caller: Caller): Promise<Response | Refusal> {
  const key = signer(caller);
  const invoice = key instanceof Refusal ? key : await invoicesOf(caller.tenant).order(key, caller.origin.address);
  if (invoice instanceof Refusal) return invoice;
  const { id, bolt11, sats, seconds, expires } = invoice;
  return jsonResponse({
    id,
    bolt11: bolt11 as string,
    sats,
    seconds,
    expires: expires.toJSON(),
  } satisfies ShownInvoice);
}

export function addPaymentRoutes(app: App): void {
  /**
   * Makes a Lightning invoice with which the signer [buys membership](who-may-write.md).
   * @route POST /api/invoices
   * @who Any key
   * @auth nip98
   * @answer ShownInvoice
   */
  app.post('/api/invoices', withCaller(postInvoice, true));
  /**
   * Says whether an invoice is still open. It takes no token, since a page asks every few seconds.
   * @route GET /api/invoices/{id}
   * @who The buyer, who alone knows the id
   */
  app.get('/api/invoices/:id', (c) => {
    const id = c.req.param('id');
    return withCaller(async ({ tenant }) => {
      const open = isHex(id, 32) && (await invoicesOf(tenant).store.has(id));
      return jsonResponse({ open }, 200, { 'cache-control': 'no-store' });
    }, true)(c);
  });
}
