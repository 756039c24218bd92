import './welshman-on-node.ts';
import {
  defaultSocketPolicies,
  diff,
  makeSocketPolicyAuth,
  Pool,
  PublishStatus,
  publishOne,
  requestOne,
  Socket,
} from '@welshman/net';
import { Nip01Signer, Nip46Broker, Nip46Signer, Nip59 } from '@welshman/signer';
import {
  makeRoomCreateEvent,
  makeRoomEditEvent,
  makeRoomJoinEvent,
  makeRoomRemoveMemberEvent,
  makeSecret,
} from '@welshman/util';
import { Adapter, type Bunker, type EventTemplate, type Filter, type NostrEvent, template } from './adapter.ts';

export class Welshman extends Adapter {
  #signer = Nip01Signer.fromSecret(this.secretHex);
  #context = this.#makeContext(makeSocketPolicyAuth({ sign: this.#signer.sign }));

  #makeContext(...policies: unknown[]) {
    const pool = new Pool({ makeSocket: (url) => new Socket(url, [...defaultSocketPolicies, ...policies]) });
    this.resources.push(() => pool.clear());
    return { pool };
  }

  async #send(event: NostrEvent) {
    const { status, detail } = await publishOne({ event, relay: this.url, context: this.#context });
    if (status !== PublishStatus.Success) throw new Error(detail);
    return event;
  }

  async publish(draft: EventTemplate) {
    return this.#send(await this.#signer.sign(draft));
  }

  query(filter: Filter) {
    return requestOne({ relay: this.url, filters: [filter], context: this.#context, autoClose: true });
  }

  subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    const open = new AbortController();
    this.resources.push(() => open.abort());
    return new Promise<void>((onEose) => {
      requestOne({ relay: this.url, filters: [filter], context: this.#context, signal: open.signal, onEvent, onEose });
    });
  }

  async sendMessage(to: string, text: string) {
    return this.#send(await Nip59.fromSigner(this.#signer).wrap(to, template(14, [['p', to]], text)));
  }

  async openMessage(wrap: NostrEvent) {
    const { pubkey, content } = await Nip59.fromSigner(this.#signer).unwrap(wrap);
    return { from: pubkey, text: content };
  }

  async signRemotely({ uri, secret }: Bunker, draft: EventTemplate) {
    const broker = new Nip46Broker({
      ...Nip46Broker.parseBunkerUrl(uri),
      clientSecret: makeSecret(),
      context: this.#makeContext(),
    });
    this.resources.push(() => broker.cleanup());
    await broker.connect(secret);
    return new Nip46Signer(broker).sign(draft);
  }

  async reconcile(filter: Filter, events: NostrEvent[]) {
    return (await diff({ relays: [this.url], filters: [filter], events, context: this.#context }))[0];
  }

  override createGroup(h: string) {
    return this.publish(makeRoomCreateEvent({ h }));
  }

  override nameGroup(h: string, name: string) {
    return this.publish(makeRoomEditEvent({ h, name }));
  }

  override joinGroup(h: string) {
    return this.publish(makeRoomJoinEvent({ h }));
  }

  override removeFromGroup(h: string, pubkey: string) {
    return this.publish(makeRoomRemoveMemberEvent({ h }, pubkey));
  }
}
