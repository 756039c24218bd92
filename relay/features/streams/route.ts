import { audienceIn, Visibility } from '../../../schema/audience.ts';
import type { Bus, Topic } from '../../../subsystems/bus/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';

/** Every message on the bus begins with its sender's epoch, as a double. */
const EPOCH_BYTES = 8;
const MOST_WAITING_BYTES = 4 * 1024 * 1024;

/** By topic. A community that is loaded again takes its topics over from the one that it replaces. */
const routesOn = attached((_: Bus) => new Map<string, Route>());

/**
 * One topic of frames in a channel, between this pod and those that hold it. A pod reaches a message's epoch before it
 * takes the message, so whoever the sender's pod knew to be removed is gone here too.
 *
 * - In step: a message of this pod's epoch, or an earlier one, is passed on at once.
 * - Catching up (`#waiting` is set): messages wait, in order, while the view is confirmed. Those that do not fit are lost.
 */
export class Route {
  readonly #tenant: Tenant;
  readonly #bus: Bus | undefined;
  readonly #audience: number;
  readonly #topic: Topic;
  readonly #id: string;
  readonly #receive: (payload: Buffer) => void;
  #waiting: Buffer[] | undefined;
  #waitingBytes = 0;

  constructor(tenant: Tenant, bus: Bus | undefined, scope: number, name: string, receive: (payload: Buffer) => void) {
    this.#tenant = tenant;
    this.#bus = bus;
    this.#audience = audienceIn(scope, Visibility.contents);
    this.#topic = { group: tenant.name, name };
    this.#id = `${tenant.name}:${name}`;
    this.#receive = receive;
  }

  /** Whether the view is too old to say who is in the channel. No frame may be delivered then. */
  get unsure(): boolean {
    return this.#tenant.isUnsureOf(this.#audience);
  }

  /** Resolves once other pods' messages come, or the bus has been given up on. */
  async hold(): Promise<void> {
    const [bus, id] = [this.#bus, this.#id];
    if (!bus) return;
    const routes = routesOn(bus).set(id, this);
    await bus.started;
    if (routes.get(id) !== this) return;
    await bus.hold(this.#topic, (message) => {
      const route = routes.get(id);
      if (route) route.#arrived(message);
    });
  }

  release(): void {
    if (!this.#bus || routesOn(this.#bus).get(this.#id) !== this) return;
    routesOn(this.#bus).delete(this.#id);
    this.#bus.release(this.#topic);
  }

  /** As `Bus.publish`: the payload is made only if another pod may hold the topic. */
  publish(payload: () => readonly Uint8Array[]): Promise<void> | undefined {
    if (this.#tenant.lost) return undefined;
    return this.#bus?.publish(this.#topic, () => {
      const epoch = Buffer.allocUnsafe(EPOCH_BYTES);
      epoch.writeDoubleBE(this.#tenant.view.epoch);
      return [epoch, ...payload()];
    });
  }

  #arrived(message: Buffer): void {
    if (message.length < EPOCH_BYTES) return;
    if (!this.#waiting && message.readDoubleBE() <= this.#tenant.view.epoch) {
      this.#pass(message);
    } else if (this.#waitingBytes < MOST_WAITING_BYTES) {
      this.#waitingBytes += message.length;
      this.#tenant.holder.hold(message.length);
      if (this.#waiting) this.#waiting.push(message);
      else void this.#catchUp([message]);
    }
  }

  async #catchUp(first: Buffer[]): Promise<void> {
    const tenant = this.#tenant;
    for (let waiting = first; waiting.length > 0; waiting = this.#waiting) {
      this.#waiting = [];
      if (waiting.some((message) => message.readDoubleBE() > tenant.view.epoch)) await tenant.tryConfirm();
      for (const message of waiting) {
        this.#waitingBytes -= message.length;
        tenant.holder.hold(-message.length);
        this.#pass(message);
      }
    }
    this.#waiting = undefined;
  }

  #pass(message: Buffer): void {
    const { view, timeline, holder, lost } = this.#tenant;
    const epoch = message.readDoubleBE();
    // An epoch of an earlier timeline may have been lost, and its channels' numbers given to others.
    if (lost || epoch > view.epoch || epoch < Math.min(timeline, view.epoch)) return;
    holder.budget.thread.step(holder, () => this.#receive(message.subarray(EPOCH_BYTES)));
  }
}
