import { seckeySigner, verifier } from '@rx-nostr/crypto';
import { createRxForwardReq, createRxNostr, createRxOneshotReq } from 'rx-nostr';
import { first, firstValueFrom, lastValueFrom, map, toArray } from 'rxjs';
import { Adapter, type EventTemplate, type Filter, type NostrEvent } from './adapter.ts';

export class RxNostr extends Adapter {
  #signer = seckeySigner(this.secretHex);
  #client = createRxNostr({ signer: this.#signer, verifier, authenticator: 'auto' });

  override async connect() {
    this.#client.setDefaultRelays([this.url]);
    this.resources.push(() => this.#client.dispose());
  }

  async publish(draft: EventTemplate) {
    const event = await this.#signer.signEvent(draft);
    const { ok, notice } = await firstValueFrom(this.#client.send(event).pipe(first(({ done }) => done)));
    if (!ok) throw new Error(notice);
    return event;
  }

  query(filter: Filter) {
    const packets = this.#client.use(createRxOneshotReq({ filters: filter }));
    return lastValueFrom(
      packets.pipe(
        map(({ event }) => event),
        toArray(),
      ),
    );
  }

  async subscribe(filter: Filter, onEvent: (event: NostrEvent) => void) {
    const request = createRxForwardReq();
    const stored = firstValueFrom(this.#client.createAllMessageObservable().pipe(first(({ type }) => type === 'EOSE')));
    this.#client.use(request).subscribe(({ event }) => onEvent(event));
    request.emit(filter);
    await stored;
  }
}
