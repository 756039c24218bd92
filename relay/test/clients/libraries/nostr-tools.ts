import { nip77 } from 'nostr-tools';
import { unwrapEvent, wrapEvent } from 'nostr-tools/nip17';
import * as nip29 from 'nostr-tools/nip29';
import { BunkerSigner, parseBunkerInput } from 'nostr-tools/nip46';
import { SimplePool } from 'nostr-tools/pool';
import { generateSecretKey } from 'nostr-tools/pure';
import { PlainKeySigner } from 'nostr-tools/signer';
import {
  Adapter,
  type Bunker,
  type Difference,
  type EventTemplate,
  type Filter,
  type NostrEvent,
  PATIENCE_MS,
} from './adapter.ts';

export class NostrTools extends Adapter {
  #signer = new PlainKeySigner(this.key.secret);
  #pool = this.#makePool();
  #options = { onauth: (event: EventTemplate) => this.#signer.signEvent(event), maxWait: PATIENCE_MS };

  #makePool() {
    const pool = new SimplePool();
    this.resources.push(() => pool.destroy());
    return pool;
  }

  async #send(event: NostrEvent) {
    await this.#pool.publish([this.url], event, this.#options)[0];
    return event;
  }

  async publish(draft: EventTemplate) {
    return this.#send(await this.#signer.signEvent(draft));
  }

  query(filter: Filter) {
    return this.#pool.querySync([this.url], filter, this.#options);
  }

  subscribe(filter: Filter, onevent: (event: NostrEvent) => void) {
    return new Promise<void>((oneose) =>
      this.#pool.subscribe([this.url], filter, { ...this.#options, onevent, oneose }),
    );
  }

  async count(filter: Filter) {
    return (await this.#pool.ensureRelay(this.url)).count([filter], {});
  }

  sendMessage(publicKey: string, text: string) {
    return this.#send(wrapEvent(this.key.secret, { publicKey }, text));
  }

  async openMessage(wrap: NostrEvent) {
    const { pubkey, content } = unwrapEvent(wrap, this.key.secret);
    return { from: pubkey, text: content };
  }

  async signRemotely({ uri }: Bunker, draft: EventTemplate) {
    const signer = BunkerSigner.fromBunker(generateSecretKey(), await parseBunkerInput(uri), {
      pool: this.#makePool(),
    });
    this.resources.push(() => signer.close());
    await signer.connect();
    return signer.signEvent(draft);
  }

  async reconcile(filter: Filter, held: NostrEvent[]) {
    const storage = new nip77.NegentropyStorageVector();
    for (const { created_at, id } of held) storage.insert(created_at, id);
    storage.seal();
    const relay = await this.#pool.ensureRelay(this.url);
    const found: Difference = { have: [], need: [] };
    return new Promise<Difference>((resolve, reject) =>
      new nip77.NegentropySync(relay, storage, filter, {
        onhave: (id) => found.have.push(id),
        onneed: (id) => found.need.push(id),
        onclose: (reason) => (reason ? reject(new Error(reason)) : resolve(found)),
      }).start(),
    );
  }

  #place(id: string) {
    return { pool: this.#pool, groupReference: { host: this.url, id } };
  }

  override createGroup(id: string) {
    return this.publish(nip29.generateCreateGroupEventTemplate(id));
  }

  override async nameGroup(id: string, name: string) {
    const group = await nip29.loadGroup(this.#place(id));
    return this.publish(
      nip29.generateEditGroupMetadataEventTemplate({ ...group, metadata: { ...group.metadata, name } }),
    );
  }

  override joinGroup(id: string) {
    return this.publish(nip29.generateGroupJoinRequestEventTemplate(id));
  }

  override removeFromGroup(id: string, pubkey: string) {
    return this.publish(nip29.generateRemoveUserEventTemplate(id, pubkey));
  }

  override async readGroup(id: string) {
    const { metadata, members = [] } = await nip29.loadGroup(this.#place(id));
    return { name: metadata.name, members: members.map(({ pubkey }) => pubkey) };
  }
}
