import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, createChannel, keySigner } from '../../relay/client/index.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { startProxy, type TestProxy } from '../../relay/test/support/proxy.ts';
import type { NostrEvent } from '../../schema/event.ts';
import { type OwnRelay, startMeridian } from '../relays/meridian.ts';

const PATIENCE_MS = 120_000;

async function untilLive(list: () => Promise<{ state: string }[]>): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; (await list())[0].state !== 'live'; await sleep(100))
    if (Date.now() > deadline) throw new Error(`It did not come up: ${JSON.stringify(await list())}`);
}

const text = (): string => randomBytes(128).toString('hex');

/** One deployment with its owner as a client. Its peer reaches it through a proxy that can be cut. */
export class Side {
  readonly client: Client;
  readonly #relay: OwnRelay;
  readonly #owner = newKey();
  readonly #awaited = new Map<string, (time: number) => void>();
  #proxy!: TestProxy;
  #cut = false;
  #onDial: ((time: number) => void) | undefined;

  private constructor(relay: OwnRelay) {
    this.#relay = relay;
    this.client = new Client({ url: relay.urls[0].href, signer: keySigner(this.#owner.secret) });
  }

  static async start(): Promise<Side> {
    const side = new Side(await startMeridian(undefined, { MERIDIAN_OUTGOING_ALLOW: '127.0.0.1' }));
    side.#proxy = await startProxy(() => {
      side.#onDial?.(performance.now());
      return side.#cut ? undefined : Number(side.#relay.urls[0].port);
    });
    await side.#relay.command('grant', 'add', side.#owner.pubkey, '--host', 'localhost', '--role', 'owner');
    return side;
  }

  get url(): string {
    return `ws://127.0.0.1:${this.#proxy.port}/`;
  }

  /** Makes a private channel, shares it, and resolves to its id. */
  async share(other: Side): Promise<string> {
    const channel = await createChannel(this.client, { name: 'joint', private: true });
    const { offer } = await this.client.manage('offershare', channel, other.url, { url: this.url });
    await other.client.manage('acceptshare', offer);
    for (const side of [this, other]) {
      await untilLive(() => side.client.manage('listshares'));
      side.#listen({ kinds: [9], '#h': [channel] });
    }
    return channel;
  }

  async link(other: Side): Promise<void> {
    for (const side of [this, other]) side.#listen({ kinds: [1] });
    await this.client.manage('addlink', other.url, { direction: 'both', filter: { kinds: [1] } });
    await untilLive(() => this.client.manage('listlinks'));
  }

  message(channel: string): NostrEvent {
    return this.#owner.sign({ kind: 9, tags: [['h', channel]], content: text() });
  }

  note(): NostrEvent {
    return this.#owner.sign({ kind: 1, content: text() });
  }

  /** Resolves to the time at which this side's subscriber gets the event. */
  arrival({ id }: NostrEvent): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#awaited.set(id, resolve);
      setTimeout(() => reject(new Error(`The event ${id} did not cross.`)), PATIENCE_MS).unref();
    });
  }

  cut(): void {
    this.#cut = true;
    this.#proxy.reset();
  }

  /** Resolves to the time at which the peer next dials. */
  heal(): Promise<number> {
    this.#cut = false;
    return new Promise((resolve) => (this.#onDial = resolve));
  }

  async stop(): Promise<void> {
    this.client.close();
    this.#proxy.close();
    await this.#relay.stop();
  }

  #listen(filter: Parameters<Client['query']>[0]): void {
    this.client.subscribe([filter], { event: ({ id }) => this.#awaited.get(id)?.(performance.now()) });
  }
}
