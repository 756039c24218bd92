// A NIP-47 client that makes invoices and looks them up. It never pays.
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { unlessThrown } from '../../schema/errors.ts';
import { isHex, type NostrEvent, nowSeconds, readEvent, tagValue } from '../../schema/event.ts';
import { readJson } from '../../schema/json.ts';
import { OutgoingError } from '../../schema/outgoing.ts';
import { invalid, Refusal } from '../../schema/reasons.ts';

const INFO = 13_194;
const REQUEST = 23_194;
const RESPONSE = 23_195;
const PATIENCE_MS = 10_000;
const MOST_RELAYS = 3;
const SUBSCRIPTION = 'wallet';

export interface WalletAddress {
  readonly pubkey: string;
  readonly relays: readonly string[];
  readonly secret: string;
}

export type Dial = (url: string) => Promise<WebSocket>;

/** Its message holds nothing of the secret. `code` is NIP-47's, if the wallet itself said no. */
export class WalletError extends Error {
  readonly code: string | undefined;

  constructor(message: string, code?: string) {
    super(message.slice(0, 300).replace(/\p{Cc}/gu, ' '));
    this.code = code;
  }
}

const seconds = z.number().min(0).max(1e11).nullish();
const transaction = z.object({
  invoice: z.string().nullish(),
  payment_hash: z.string().toLowerCase().nullish(),
  amount: z.number().nullish(),
  state: z.string().toLowerCase().nullish(),
  expires_at: seconds,
  settled_at: seconds,
});
const response = z.object({
  error: z.object({ code: z.string().nullish(), message: z.string().nullish() }).nullish(),
  result: transaction.nullish(),
});

type Transaction = z.output<typeof transaction>;
type Libraries = Awaited<ReturnType<typeof loadLibraries>>;

async function loadLibraries() {
  const [pure, nip04, nip44] = await Promise.all([
    import('nostr-tools/pure'),
    import('nostr-tools/nip04'),
    import('nostr-tools/nip44'),
  ]);
  return { pure, nip04, nip44 };
}

/** The refusal quotes nothing of the text. */
export function readWalletUri(text: string): WalletAddress | Refusal {
  const [, pubkey, query] = /^["']?nostr\+?walletconnect:(?:\/\/)?(\w+)\/?\?([^\s"']+)["']?$/i.exec(text.trim()) ?? [];
  if (!query) return invalid("give the wallet's connection string, which starts with nostr+walletconnect://");
  const given = new URLSearchParams(query);
  const address = {
    pubkey: pubkey.toLowerCase(),
    relays: given.getAll('relay').slice(0, MOST_RELAYS),
    secret: given.get('secret')?.toLowerCase() ?? '',
  };
  if (!isHex(address.pubkey, 64) || !isHex(address.secret, 64))
    return invalid("the connection string needs the wallet's key and a secret, each of 64 hex digits");
  return address.relays.length > 0 ? address : invalid('the connection string names no relay');
}

interface Cipher {
  readonly tags: string[][];
  encrypt(text: string): string;
  decrypt(text: string): string;
}

/** One connection to a wallet's relay. Calls reject only with `WalletError`, and all do once it has closed. */
export class Wallet {
  readonly #socket: WebSocket;
  readonly #libraries: Libraries;
  readonly #pubkey: string;
  readonly #secret: Uint8Array;
  /** By a request's id, or the subscription's. */
  readonly #waiting = new Map<unknown, (outcome: NostrEvent | WalletError | undefined) => void>();
  #cipher: Cipher;
  #failure: WalletError | undefined;

  private constructor(socket: WebSocket, libraries: Libraries, { pubkey, secret }: WalletAddress) {
    const { nip04 } = libraries;
    this.#socket = socket;
    this.#libraries = libraries;
    this.#pubkey = pubkey;
    this.#secret = Buffer.from(secret, 'hex');
    // A wallet that does not say otherwise knows only NIP-04.
    this.#cipher = {
      tags: [],
      encrypt: (text) => nip04.encrypt(this.#secret, pubkey, text),
      decrypt: (text) => nip04.decrypt(this.#secret, pubkey, text),
    };
    socket.on('message', (data) => this.#hear(readJson(data as Buffer)));
    socket.on('close', () => this.close("the wallet's relay closed the connection"));
  }

  /** Through the first of its relays that answers. */
  static async open(address: WalletAddress, dial: Dial): Promise<Wallet> {
    const libraries = await loadLibraries();
    const client = Wallet.#clientKey(libraries, address);
    let failure: WalletError | undefined;
    for (const relay of address.relays) {
      try {
        const wallet = new Wallet(await dial(relay), libraries, address);
        const authors = [address.pubkey];
        const filters = [
          { kinds: [INFO], authors, limit: 1 },
          // Some relays keep responses. A `since` would keep those out too, but depends on the wallet's clock.
          { kinds: [RESPONSE], authors, '#p': [client], limit: 1 },
        ];
        await wallet.#ask(SUBSCRIPTION, ['REQ', SUBSCRIPTION, ...filters]);
        return wallet;
      } catch (error) {
        if (error instanceof WalletError) failure = error;
        else if (error instanceof OutgoingError)
          failure = new WalletError(`the wallet's relay cannot be reached: ${error.message}`);
        else throw error;
      }
    }
    throw failure;
  }

  static #clientKey({ pure, nip44 }: Libraries, { pubkey, secret }: WalletAddress): string {
    try {
      nip44.getConversationKey(Buffer.from(secret, 'hex'), pubkey);
      return pure.getPublicKey(Buffer.from(secret, 'hex'));
    } catch {
      throw new WalletError("the wallet's key or the secret is not a valid key");
    }
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  async makeInvoice(sats: number, description: string, expiry: number) {
    const amount = sats * 1000;
    const made = await this.#call('make_invoice', { amount, description, expiry });
    const { invoice: bolt11, payment_hash: hash, expires_at } = made;
    if (!bolt11 || !/^ln[a-z0-9]{1,2000}$/i.test(bolt11) || !isHex(hash, 64) || (made.amount ?? amount) !== amount)
      throw new WalletError('the wallet did not answer with an invoice for that amount');
    return { bolt11, hash, expires: new Date((expires_at || nowSeconds() + expiry) * 1000) };
  }

  /** A preimage proves nothing, since the wallet knows it from the start. */
  async lookUp(hash: string): Promise<{ paid: boolean; state?: string | null; expiresAt?: number | null }> {
    const { payment_hash, state, settled_at, expires_at } = await this.#call('lookup_invoice', { payment_hash: hash });
    if (payment_hash && payment_hash !== hash) throw new WalletError('the wallet answered about another invoice');
    return { paid: state ? state === 'settled' : Boolean(settled_at), state, expiresAt: expires_at };
  }

  close(why = 'the connection to the wallet was closed'): void {
    this.#failure ??= new WalletError(why);
    this.#socket.terminate();
    for (const settle of this.#waiting.values()) settle(this.#failure);
  }

  async #call(method: string, params: object): Promise<Transaction> {
    const cipher = this.#cipher;
    const created_at = nowSeconds();
    const tags = [['p', this.#pubkey], ...cipher.tags, ['expiration', String(created_at + 60)]];
    const content = cipher.encrypt(JSON.stringify({ method, params }));
    const request = this.#libraries.pure.finalizeEvent({ kind: REQUEST, created_at, tags, content }, this.#secret);
    const answer = (await this.#ask(request.id, ['EVENT', request])) as NostrEvent;
    const read = unlessThrown(() => response.parse(JSON.parse(cipher.decrypt(answer.content))));
    if (!read) throw new WalletError(`the wallet's answer to ${method} cannot be read`);
    if (!read.error?.code && read.result) return read.result;
    const { code, message } = read.error ?? {};
    throw new WalletError(`the wallet refused ${method} (${message || code || 'no reason'})`, code ?? 'OTHER');
  }

  /** Silence may mean a dead connection, so it ends this one. */
  #ask(id: string, message: unknown[]): Promise<NostrEvent | undefined> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.close(`the wallet did not answer in ${PATIENCE_MS / 1000} s`), PATIENCE_MS);
      this.#waiting.set(id, (outcome) => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        if (outcome instanceof WalletError) reject(outcome);
        else resolve(outcome);
      });
      this.#socket.send(JSON.stringify(message));
    });
  }

  #hear(message: unknown): void {
    if (!Array.isArray(message)) return;
    const [verb, id, detail, reason] = message;
    const refused = (why: unknown): string => `the wallet's relay refused (${typeof why === 'string' ? why : ''})`;
    if (verb === 'EOSE' && id === SUBSCRIPTION) this.#waiting.get(id)?.(undefined);
    else if (verb === 'CLOSED') this.close(refused(detail));
    else if (verb === 'OK' && detail === false) this.#waiting.get(id)?.(new WalletError(refused(reason)));
    else if (verb === 'EVENT') this.#take(readEvent(detail));
  }

  /** The relay is not trusted: only the wallet's own signature counts. */
  #take(event: NostrEvent | Refusal): void {
    if (event instanceof Refusal || event.pubkey !== this.#pubkey) return;
    const { pure } = this.#libraries;
    const settle = event.kind === RESPONSE ? this.#waiting.get(tagValue(event, 'e')) : undefined;
    const offersNip44 = event.kind === INFO && tagValue(event, 'encryption')?.split(' ').includes('nip44_v2');
    if (!(settle || (offersNip44 && this.#cipher.tags.length === 0))) return;
    if (!pure.verifyEvent({ ...event })) this.close("the wallet's relay sent a forged answer");
    else if (settle) settle(event);
    else this.#useNip44();
  }

  #useNip44(): void {
    const { nip44 } = this.#libraries;
    const key = nip44.getConversationKey(this.#secret, this.#pubkey);
    this.#cipher = {
      tags: [['encryption', 'nip44_v2']],
      encrypt: (text) => nip44.encrypt(text, key),
      decrypt: (text) => nip44.decrypt(text, key),
    };
  }
}
