import {
  Client,
  Duration,
  Event,
  EventBuilder,
  Keys,
  Kind,
  loadWasmSync,
  NostrConnect,
  NostrConnectURI,
  NostrSigner,
  PublicKey,
  Filter as SdkFilter,
  type SendEventOutput,
  SyncOptions,
  Tag,
  Timestamp,
} from '@rust-nostr/nostr-sdk';
import { Adapter, type Bunker, type EventTemplate, type Filter, type NostrEvent, PATIENCE_MS } from './adapter.ts';

loadWasmSync();

const patience = () => Duration.fromSecs(PATIENCE_MS / 1000);
const sdkFilter = (filter: Filter) => SdkFilter.fromJson(JSON.stringify(filter));
const plain = (event: Event): NostrEvent => JSON.parse(event.asJson());
const builder = ({ kind, content, tags, created_at }: EventTemplate) =>
  new EventBuilder(new Kind(kind), content).tags(tags.map(Tag.parse)).customCreatedAt(Timestamp.fromSecs(created_at));

function expectSent({ failed: [failure] }: SendEventOutput) {
  if (failure) throw new Error(failure.error);
}

export class RustNostr extends Adapter {
  /** Its only database is the browser's. */
  static override readonly holdsEvents = false;
  #client = new Client(NostrSigner.keys(Keys.parse(this.secretHex)));

  override async connect() {
    this.resources.push(() => this.#client.shutdown());
    await this.#client.addRelay(this.url);
    await this.#client.tryConnect(patience());
  }

  async publish(draft: EventTemplate) {
    const event = await this.#client.signEventBuilder(builder(draft));
    expectSent(await this.#client.sendEvent(event));
    return plain(event);
  }

  async query(filter: Filter) {
    return (await this.#client.fetchEvents(sdkFilter(filter), patience())).toVec().map(plain);
  }

  subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    return new Promise<void>((resolve, reject) => {
      const handler = this.#client.handleNotifications({
        handleEvent: async () => false,
        async handleMsg(_, message) {
          const [verb, , event] = JSON.parse(message.asJson());
          if (verb === 'EVENT') onEvent(event);
          if (verb === 'EOSE') resolve();
          return false;
        },
      });
      this.resources.push(() => handler.abort());
      this.#client.subscribe(sdkFilter(filter)).catch(reject);
    });
  }

  async count(filter: Filter) {
    return Number(await (await this.#client.relay(this.url)).countEvents(sdkFilter(filter), patience()));
  }

  async sendMessage(to: string, text: string) {
    expectSent(await this.#client.sendPrivateMsg(PublicKey.parse(to), text));
  }

  async openMessage(wrap: NostrEvent) {
    const { sender, rumor } = await this.#client.unwrapGiftWrap(Event.fromJson(JSON.stringify(wrap)));
    return { from: sender.toHex(), text: rumor.content };
  }

  async signRemotely({ uri }: Bunker, draft: EventTemplate) {
    const signer = NostrSigner.nip46(new NostrConnect(NostrConnectURI.parse(uri), Keys.generate(), patience()));
    return plain(await builder(draft).sign(signer));
  }

  async reconcile(filter: Filter) {
    const { report } = await this.#client.sync(sdkFilter(filter), new SyncOptions().dry_run());
    return { have: report.local.map((id) => id.toHex()), need: report.remote.map((id) => id.toHex()) };
  }
}
