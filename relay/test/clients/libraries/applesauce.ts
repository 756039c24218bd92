import {
  EditGroupMetadataFactory,
  GiftWrapFactory,
  GroupJoinRequestFactory,
  RemoveUserFactory,
  WrappedMessageFactory,
} from 'applesauce-common/factories';
import { unlockGiftWrap } from 'applesauce-common/helpers';
import { RelayPool } from 'applesauce-relay';
import { NostrConnectSigner, PrivateKeySigner } from 'applesauce-signers';
import { lastValueFrom, toArray } from 'rxjs';
import { Adapter, type Bunker, type Difference, type EventTemplate, type Filter, type NostrEvent } from './adapter.ts';

export class Applesauce extends Adapter {
  #signer = new PrivateKeySigner(this.key.secret);
  #relay = this.#pool().relay(this.url);

  #pool() {
    const pool = new RelayPool({ publishRetry: { delay: 20 } });
    this.resources.push(() => pool.remove(this.url));
    return pool;
  }

  override async connect() {
    const answering = this.#relay.challenge$.subscribe(
      (challenge) => challenge && this.#relay.authenticate(this.#signer),
    );
    this.resources.push(() => answering.unsubscribe());
  }

  async #send(event: NostrEvent) {
    const { ok, message } = await this.#relay.publish(event);
    if (!ok) throw new Error(message);
    return event;
  }

  async publish(draft: EventTemplate) {
    return this.#send(await this.#signer.signEvent(draft));
  }

  query(filter: Filter) {
    return lastValueFrom(this.#relay.request(filter).pipe(toArray()));
  }

  subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    return new Promise<void>((resolve, error) => {
      const next = (message: NostrEvent | 'EOSE') => (message === 'EOSE' ? resolve() : onEvent(message));
      const subscription = this.#relay.subscription(filter).subscribe({ next, error });
      this.resources.push(() => subscription.unsubscribe());
    });
  }

  async count(filter: Filter) {
    return (await lastValueFrom(this.#relay.count(filter))).count;
  }

  async sendMessage(to: string, text: string) {
    return this.#send(await GiftWrapFactory.create(this.#signer, to, WrappedMessageFactory.create(to, text)));
  }

  async openMessage(wrap: NostrEvent) {
    const { pubkey, content } = await unlockGiftWrap(wrap, this.#signer);
    return { from: pubkey, text: content };
  }

  async signRemotely({ uri }: Bunker, draft: EventTemplate) {
    const signer = await NostrConnectSigner.fromBunkerURI(uri, { pool: this.#pool() });
    this.resources.push(() => signer.close());
    return signer.signEvent(draft);
  }

  async reconcile(filter: Filter, held: NostrEvent[]) {
    const found: Difference = { have: [], need: [] };
    await this.#relay.negentropy(held, filter, async (have, need) => {
      found.have.push(...have);
      found.need.push(...need);
    });
    return found;
  }

  // Its CreateGroupFactory throws before anything is sent, so a group is created by a plain event.
  override async nameGroup(id: string, name: string) {
    return this.publish(await EditGroupMetadataFactory.create({ id, relay: this.url }, { id, name }));
  }

  override async joinGroup(id: string) {
    return this.publish(await GroupJoinRequestFactory.create({ id, relay: this.url }));
  }

  override async removeFromGroup(id: string, pubkey: string) {
    return this.publish(await RemoveUserFactory.create({ id, relay: this.url }, pubkey));
  }
}
