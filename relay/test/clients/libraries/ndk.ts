import NDK, {
  giftUnwrap,
  giftWrap,
  NDKEvent,
  NDKNip46Signer,
  NDKPrivateKeySigner,
  NDKRelaySet,
  NDKSimpleGroup,
} from '@nostr-dev-kit/ndk';
import { NDKSync } from '@nostr-dev-kit/sync';
import {
  Adapter,
  type Bunker,
  type EventTemplate,
  type Filter,
  type NostrEvent,
  PATIENCE_MS,
  template,
} from './adapter.ts';

export class Ndk extends Adapter {
  #ndk = this.#make({ signer: new NDKPrivateKeySigner(this.secretHex), relayAuthDefaultPolicy: async () => true });

  #make(options = {}) {
    // By default NDK also dials public relays, to look up where each author writes.
    const ndk = new NDK({
      explicitRelayUrls: [this.url],
      enableOutboxModel: false,
      autoConnectUserRelays: false,
      ...options,
    });
    this.resources.push(() => {
      for (const relay of ndk.pools.flatMap((pool) => [...pool.relays.values()])) relay.disconnect();
    });
    return ndk;
  }

  override connect() {
    return this.#ndk.connect();
  }

  async #send(event: NDKEvent) {
    await event.publish(undefined, PATIENCE_MS).catch(({ errors }) => Promise.reject([...errors.values()][0]));
    return event.rawEvent();
  }

  publish(draft: EventTemplate) {
    return this.#send(new NDKEvent(this.#ndk, draft));
  }

  async query(filter: Filter) {
    return [...(await this.#ndk.fetchEvents(filter))].map((event) => event.rawEvent());
  }

  subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    return new Promise<void>((onEose) =>
      this.#ndk.subscribe(filter, { onEvent: (event) => onEvent(event.rawEvent()), onEose }),
    );
  }

  async count(filter: Filter) {
    return (await this.#ndk.count(filter)).count;
  }

  async sendMessage(to: string, content: string) {
    const message = new NDKEvent(this.#ndk, template(14, [['p', to]], content));
    return this.#send(await giftWrap(message, this.#ndk.getUser({ pubkey: to })));
  }

  async openMessage(wrap: NostrEvent) {
    const { pubkey, content } = await giftUnwrap(new NDKEvent(this.#ndk, wrap));
    return { from: pubkey, text: content };
  }

  async signRemotely({ uri }: Bunker, draft: EventTemplate) {
    const ndk = this.#make();
    const signer = NDKNip46Signer.bunker(ndk, uri);
    this.resources.push(() => signer.stop());
    await signer.blockUntilReady();
    const event = new NDKEvent(ndk, draft);
    await event.sign(signer);
    return event.rawEvent();
  }

  async reconcile(filter: Filter, held: NostrEvent[]) {
    this.#ndk.cacheAdapter = {
      query: () => held.map((event) => new NDKEvent(this.#ndk, event)),
      setEvent: async () => {},
    };
    const { have, need } = await NDKSync.sync(this.#ndk, filter, { autoFetch: false });
    return { have: [...have], need: [...need] };
  }

  #group(id: string) {
    return new NDKSimpleGroup(this.#ndk, NDKRelaySet.fromRelayUrls([this.url], this.#ndk), id);
  }

  override createGroup(id: string) {
    return this.#group(id).createGroup();
  }

  override nameGroup(id: string, name: string) {
    return this.#group(id).setMetadata({ name });
  }

  override joinGroup(id: string) {
    return this.#group(id).requestToJoin(this.key.pubkey);
  }

  override async readGroup(id: string) {
    const group = this.#group(id);
    const [{ name }, members] = await Promise.all([group.getMetadata(), group.getMembers()]);
    return { name, members: members.map(({ pubkey }) => pubkey) };
  }
}
