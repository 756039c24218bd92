import { NConnectSigner, NRelay1, NSecSigner } from '@nostrify/nostrify';
import { newKey } from '../../support/keys.ts';
import { Adapter, type Bunker, type EventTemplate, type Filter, type NostrEvent, template } from './adapter.ts';

export class Nostrify extends Adapter {
  #signer = new NSecSigner(this.key.secret);
  #relay = this.#open({
    auth: (challenge: string) =>
      this.#signer.signEvent(
        template(22_242, [
          ['relay', this.url],
          ['challenge', challenge],
        ]),
      ),
  });

  #open(options = {}) {
    const relay = new NRelay1(this.url, options);
    this.resources.push(() => relay.close());
    return relay;
  }

  async publish(draft: EventTemplate) {
    const event = await this.#signer.signEvent(draft);
    await this.#relay.event(event);
    return event;
  }

  query(filter: Filter) {
    return this.#relay.query([filter]);
  }

  subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    return new Promise<void>((resolve, reject) => {
      const read = async () => {
        for await (const [verb, , event] of this.#relay.req([filter])) {
          if (verb === 'EVENT') onEvent(event);
          else resolve();
        }
      };
      read().catch(reject);
    });
  }

  async count(filter: Filter) {
    return (await this.#relay.count([filter])).count;
  }

  async signRemotely({ pubkey, secret }: Bunker, draft: EventTemplate) {
    const signer = new NConnectSigner({ relay: this.#open(), pubkey, signer: new NSecSigner(newKey().secret) });
    await signer.connect(secret);
    return signer.signEvent(draft);
  }
}
