import { audienceIn, Visibility } from '../../../schema/audience.ts';
import type { Bus, Topic } from '../../../subsystems/bus/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { Holder } from '../../runtime/budget/holder.ts';

/** Every message on the bus begins with its sender's epoch, as a double. */
const EPOCH_BYTES = 8;
const MOST_WAITING_BYTES = 16 * 1024 * 1024;
/** What a message holds besides its bytes. */
const MESSAGE_BYTES = 256;

/** What has come on a topic and is not passed on yet. Its holder is charged for that, and for the time of passing it on. */
interface Inbox {
  readonly holder: Holder;
  waiting: Buffer[] | undefined;
}

/** By topic. A community that is loaded again takes its topics over from the one that it replaces. */
const routesOn = attached((_: Bus) => new Map<string, Route>());

/**
 * One topic of frames in a channel, between this pod and those that hold it. A pod reaches a message's epoch before it
 * takes the message, so whoever the sender's pod knew to be removed is gone here too.
 *
 * - In step: a message of this pod's epoch, or an earlier one, is passed on at once if the thread has time for it.
 * - Catching up (`waiting` is set): messages wait, in order, for the view to be confirmed and for their turn. Nothing here
 *   can slow a writer on another pod, so those that do not fit are lost.
 */
export class Route {
  readonly #tenant: Tenant;
  readonly #bus: Bus | undefined;
  readonly #audience: number;
  readonly #topic: Topic;
  readonly #id: string;
  readonly #receive: (payload: Buffer) => void;
  #inbox: Inbox | undefined;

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
    this.#dropInbox();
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

  /** A community's streams are one client of the budget, and its huddles another, so neither holds up the other or chat. */
  #openInbox(): Inbox {
    const { budget, community } = this.#tenant.holder;
    const client = `${this.#topic.name.split(':')[0]} frames from other pods, in community ${this.#tenant.id}`;
    return { holder: new Holder(budget, community, client, { evicted: () => this.#dropInbox() }), waiting: undefined };
  }

  #dropInbox(): void {
    this.#inbox?.holder.close();
    this.#inbox = undefined;
  }

  #arrived(message: Buffer): void {
    if (message.length < EPOCH_BYTES) return;
    this.#inbox ??= this.#openInbox();
    const { holder, waiting } = this.#inbox;
    const { thread } = holder.budget;
    if (!waiting && !this.#isAhead(message) && thread.mayRun(holder, 0)) thread.step(holder, () => this.#pass(message));
    else if (holder.bytes < MOST_WAITING_BYTES && !holder.reserve(message.length + MESSAGE_BYTES)) {
      if (waiting) waiting.push(message);
      else void this.#tenant.guard(this.#catchUp(this.#inbox, [message]));
    }
  }

  async #catchUp(inbox: Inbox, first: Buffer[]): Promise<void> {
    const { holder } = inbox;
    try {
      for (let waiting = first; waiting.length > 0; waiting = inbox.waiting) {
        inbox.waiting = [];
        if (waiting.some((message) => this.#isAhead(message))) await this.#tenant.tryConfirm();
        // Taken from the end, so that each is garbage once it has been passed on.
        for (waiting.reverse(); waiting.length > 0 && !holder.closed; ) {
          const message = waiting.pop() as Buffer;
          await holder.run(() => holder.closed || this.#pass(message));
          holder.hold(-message.length - MESSAGE_BYTES);
        }
        if (holder.closed) return;
      }
    } catch (error) {
      if (this.#inbox === inbox) this.#dropInbox();
      throw error;
    }
    inbox.waiting = undefined;
  }

  #isAhead(message: Buffer): boolean {
    return message.readDoubleBE() > this.#tenant.view.epoch;
  }

  #pass(message: Buffer): void {
    const { view, timeline, lost } = this.#tenant;
    const epoch = message.readDoubleBE();
    // An epoch of an earlier timeline may have been lost, and its channels' numbers given to others.
    if (!lost && epoch <= view.epoch && epoch >= Math.min(timeline, view.epoch))
      this.#receive(message.subarray(EPOCH_BYTES));
  }
}
