// An invoice is a row in one of these states, and each community has one job that watches its rows:
//
//   reserved  it counts against the bounds, and the wallet is being asked. It goes if that fails, or its pod dies.
//   open      the buyer has been shown it, and the job asks the wallet about it, on whichever pod is alive.
//   gone      it was paid, and went in the act that recorded its grant; or the wallet said that it can be paid no more.
import { createHmac, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExtraStatements, Job } from '../../../schema/jobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { type Invoice, PaymentStore, type Wallet, WalletError } from '../../../subsystems/payments/index.ts';
import { networkOf } from '../../core/access/client-name.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import { derivedKeyOf } from '../../runtime/seal.ts';
import { checkMayBuy, paidRows } from './membership.ts';
import { openWallet, unsealWallet, withWallet } from './wallets.ts';

export const WATCH = 'invoices';

const MOST_OPEN = { all: 500, network: 10 };
const EXPIRY_SECONDS = 600;
const CHECKS_PER_ROUND = 10;
const ROUND_MS = 1000;
/** For a longer wait the job lets go of its connections. */
const LONGEST_HELD_MS = 35_000;
const DAY_MS = 86_400_000;
/** For a payment that was under way as its invoice expired. */
const GRACE_MS = 60_000;
const UNANSWERED_DAYS = 30;

const NOT_ON_SALE = new Refusal('restricted', 'this community sells no membership');
const TOO_MANY = new Refusal('rate-limited', 'too many invoices are waiting to be paid; try again in ten minutes');
const BEING_MADE = new Refusal('rate-limited', 'your invoice is being made; try again in a moment');
const NO_WALLET = new Refusal('error', "the community's wallet cannot make an invoice now; try again later");

/** One community's sales on this pod. */
export const invoicesOf = perCommunity((tenant: SigningAccess, { settings, jobs, log }: Pod) => {
  let warnedAt = Number.NEGATIVE_INFINITY;
  const store = new PaymentStore(tenant.tables, tenant.id);
  const watching: ExtraStatements = (sql) => [enqueue(sql, [{ community: tenant.id, type: WATCH, key: '' }])];

  /** Silence never counts as "not paid", short of `UNANSWERED_DAYS`. */
  async function check(invoice: Invoice, wallet: Wallet | undefined): Promise<void> {
    const { id, payment_hash: hash, expires, created } = invoice;
    const lookUp = wallet?.lookUp(hash as string).catch((error: WalletError) => {
      // Some wallets delete what has expired.
      if (error.code === 'NOT_FOUND') return { paid: false, state: null, expiresAt: expires.getTime() / 1000 };
      throw error;
    });
    const found = lookUp && (await tolerate(lookUp));
    if (found?.paid) return grant(invoice);
    // A wallet that names no end may have ignored the one that was asked for. `accepted` is a payment under way.
    const ends = found?.expiresAt ? found.expiresAt * 1000 : expires.getTime() + DAY_MS;
    const over = found?.state === 'expired' || (found && found.state !== 'accepted' && Date.now() > ends + GRACE_MS);
    const abandoned = Date.now() > created.getTime() + UNANSWERED_DAYS * DAY_MS;
    if (abandoned && !found) {
      const text = `The wallet has not said in ${UNANSWERED_DAYS} days whether ${invoice.pubkey} paid ${hash}.`;
      log.error({ code: 'invoice-abandoned', community: tenant.id }, text);
    }
    if (over || abandoned) await store.remove(id);
  }

  /** Every act ends its epoch. Of two pods that find the row, the second is therefore made to look again. */
  async function grant(invoice: Invoice): Promise<void> {
    const { view } = tenant;
    await tenant.act(view.community.self, async () => ({
      idle: !(await store.has(invoice.id)),
      grants: paidRows(view, invoice),
      along: (sql) => [store.removal(sql, invoice.id)],
      result: undefined,
    }));
  }

  function tolerate<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch((error: unknown) => (error instanceof WalletError ? warn(error) : Promise.reject(error)));
  }

  function warn({ message }: WalletError): undefined {
    if (performance.now() - warnedAt < 60_000) return;
    warnedAt = performance.now();
    const { id, view } = tenant;
    log.warn({ code: 'wallet-failed', community: id }, `Payments at ${view.community.hosts[0]}: ${message}.`);
  }

  return {
    store,
    /** The key's open invoice, or a new one. It is durable, and watched, before anyone sees it. */
    async order(pubkey: string, address: string): Promise<Invoice | Refusal> {
      const secret = settings.secret as Buffer;
      await tenant.confirm();
      const { community } = tenant.view;
      const { price } = community.settings;
      if (!price) return NOT_ON_SALE;
      const refusal = checkMayBuy(tenant.view, pubkey);
      if (refusal) return refusal;
      const id = randomBytes(16).toString('hex');
      const network = createHmac('sha256', derivedKeyOf(secret, community, WATCH))
        .update(networkOf(address))
        .digest('base64');
      const reserved = await store.reserve({ id, pubkey, network, ...price }, MOST_OPEN, watching);
      if (!reserved) return TOO_MANY;
      if (reserved.id !== id) return reserved.bolt11 ? reserved : BEING_MADE;
      try {
        const made = await withWallet(unsealWallet(secret, tenant, reserved.sealed), settings, (wallet) =>
          wallet.makeInvoice(price.sats, `Membership of ${community.hosts[0]}`, EXPIRY_SECONDS),
        );
        const invoice = await store.fill(id, made, watching);
        jobs.wake();
        return invoice ?? NO_WALLET;
      } catch (error) {
        if (!(error instanceof WalletError)) throw error;
        warn(error);
        await store.remove(id);
        return NO_WALLET;
      }
    },

    async watch(job: Job): Promise<void> {
      const wallets = new Map<string, Promise<Wallet | undefined>>();
      const walletOf = ({ sealed }: Invoice): Promise<Wallet | undefined> => {
        const name = sealed.toString('base64');
        const wallet =
          wallets.get(name) ?? tolerate(openWallet(unsealWallet(settings.secret as Buffer, tenant, sealed), settings));
        wallets.set(name, wallet);
        return wallet;
      };
      try {
        // It lets go now and then, since the pod may unload the community, or another may suspend it.
        for (const end = performance.now() + 2 * LONGEST_HELD_MS; ; ) {
          const due = await store.takeDue(CHECKS_PER_ROUND);
          await Promise.all(due.map(async (invoice) => check(invoice, await walletOf(invoice))));
          for (const [name, wallet] of wallets) if ((await wallet)?.closed !== false) wallets.delete(name);
          const waitMs = await store.waitMs();
          if (waitMs === null) return;
          if (waitMs > LONGEST_HELD_MS || performance.now() > end) return await job.sleep(Math.max(0, waitMs));
          await sleep(ROUND_MS, undefined, { signal: job.signal });
        }
      } finally {
        for (const wallet of wallets.values())
          wallet.then(
            (open) => open?.close(),
            () => undefined,
          );
      }
    },
  };
});
