import { z } from 'zod';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { PaymentStore, readWalletUri, WalletError } from '../../../subsystems/payments/index.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { change, changing, type MethodCall, methodFor, reading } from '../../core/management/method.ts';
import { sealWallet, unsealWallet, withWallet } from './wallets.ts';

const SATS = 'a whole number of sats from 1 to 100000000 is needed';
const TERM = 'a term from a minute to ten years is needed';
const sats = z.int(SATS).min(1, SATS).max(1e8, SATS);
const seconds = z
  .int(TERM)
  .min(60, TERM)
  .max(3660 * 86_400, TERM);

const storeOf = ({ access }: MethodCall): PaymentStore => new PaymentStore(access.tables, access.id);

/** It tries both calls, since a connection may be allowed less than its wallet offers. */
async function connect(call: MethodCall, uri: string): Promise<true | Refusal> {
  const { access, actor, secret, settings } = call;
  const address = readWalletUri(uri);
  if (address instanceof Refusal) return address;
  try {
    await withWallet(address, settings, async (wallet) => {
      const { hash } = await wallet.makeInvoice(1, `Connection test of ${access.view.community.hosts[0]}`, 60);
      await wallet.lookUp(hash);
    });
  } catch (error) {
    if (error instanceof WalletError) return invalid(error.message);
    throw error;
  }
  return change(call, 'own', () => ({
    along: (sql) => [
      storeOf(call).putWallet(sql, sealWallet(secret, access, address)),
      recordAct(sql, access.id, 'wallet_connected', { actor, wallet: address.pubkey }),
    ],
  }));
}

export const PAYMENT_METHODS = {
  /** Tries a Nostr Wallet Connect string with an invoice of 1 sat, and stores it. @params uri */
  connectwallet: methodFor('own', z.tuple([z.string().max(4000)]), connect),
  /** Stops selling membership, and forgets the wallet. */
  disconnectwallet: changing('own', z.tuple([]), (call) => ({
    settings: { ...call.access.view.community.settings, price: undefined },
    along: (sql) => [
      storeOf(call).putWallet(sql, undefined),
      recordAct(sql, call.access.id, 'wallet_disconnected', { actor: call.actor }),
    ],
  })),
  /** Sets the price and the term of membership. Without a price, nothing is on sale. @params price */
  setprice: changing('own', z.tuple([z.strictObject({ sats, seconds }).optional()]), async (call, price) =>
    price && !(await storeOf(call).wallet())
      ? invalid('connect a wallet first')
      : { settings: { ...call.access.view.community.settings, price } },
  ),
  /** Shows the wallet's key and relays, the price, and the number of open invoices. */
  getpayments: reading('own', async (call) => {
    const { access, secret } = call;
    const sealed = await storeOf(call).wallet();
    const address = sealed && unsealWallet(secret, access, sealed);
    // A relay's path or query may hold a token.
    const relays = address?.relays.flatMap((relay) => URL.parse(relay)?.host ?? []);
    return {
      wallet: address ? { pubkey: address.pubkey, relays } : null,
      price: access.view.community.settings.price ?? null,
      openInvoices: await storeOf(call).count(),
    };
  }),
};
