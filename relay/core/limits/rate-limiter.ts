import { isRecord } from '../../../schema/event.ts';
import { isExpendable, isHandshake } from '../../../schema/kinds.ts';
import { type Limits, WINDOW_MS } from '../../../schema/limits.ts';
import type { Message } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Counter, RateWindows, Resource } from '../../../subsystems/state/index.ts';
import { networkOf } from '../access/client-name.ts';
import type { AccessView, ParticipantClass } from '../access/view.ts';
import type { CommandKind } from '../admission/rule.ts';

interface LimitedCommunity {
  readonly name: string;
  readonly view: AccessView;
}

type Scope = 'key' | 'address' | 'community';

const LIMIT_OF: Record<Resource, keyof Limits> = {
  connections: 'rateConnections',
  events: 'rateEvents',
  requests: 'rateRequests',
  bytes: 'rateBytes',
  media: 'rateMediaBytes',
};

/** Multiples of the community's limits. An office shares an address, so those with a grant get more for theirs. */
const SHARES: Record<ParticipantClass, Record<Scope, number>> = {
  visitor: { key: 1, address: 3, community: 200 },
  guest: { key: 0.5, address: 10, community: 100 },
  member: { key: 1, address: 30, community: 400 },
  agent: { key: 3, address: 30, community: 200 },
};

/** A command is a transaction and a few signatures of its own. */
const COMMAND_COST = 5;
/** Each tag is a row to write and each filter value a range to read, so this many count as one more event or request. */
const ITEMS_PER_UNIT = 100;

/** A stranger's handshake is let into a community that is closed to them, so it counts as this many, and more if long. */
const HANDSHAKE_COST = 20;
const HANDSHAKE_BYTES_PER_UNIT = 1024;

/** An agent's progress is refused once this much of a limit is used, which leaves the rest for its messages. */
const EXPENDABLE_PART = 0.5;

const BEST_FIRST: ParticipantClass[] = ['agent', 'member', 'guest', 'visitor'];

interface Account {
  readonly scope: Scope;
  readonly share: number;
  readonly counter: Counter;
}

const lengthOf = (list: unknown): number => (Array.isArray(list) ? list.length : 0);

/** What the lists in some unchecked filters add to the cost of their request. */
export function valuesCost(filters: readonly unknown[]): number {
  let values = 0;
  for (const filter of filters) if (isRecord(filter)) for (const key in filter) values += lengthOf(filter[key]);
  return Math.floor(values / ITEMS_PER_UNIT);
}

/** Charges a client's use to its address, its key and its community. Each class has its own, so visitors starve no member. */
export class RateLimiter {
  readonly #tenant: LimitedCommunity;
  readonly #address: string;
  readonly #windows: RateWindows;
  readonly #commands: ReadonlyMap<unknown, CommandKind>;
  #accounts: Account[] = [];
  #window = 0;
  #keys: readonly string[] | undefined;

  constructor(
    tenant: LimitedCommunity,
    address: string,
    windows: RateWindows,
    commands: ReadonlyMap<number, CommandKind>,
  ) {
    this.#tenant = tenant;
    this.#address = address;
    this.#windows = windows;
    this.#commands = commands;
  }

  /** What is refused is not charged, so one client's flood does not use up its community's share. */
  spend(keys: readonly string[], resource: Resource, amount = 1, part = 1): Refusal | undefined {
    const now = Date.now();
    const window = this.#windows.at(now);
    if (window !== this.#window || keys !== this.#keys) this.#open(window, keys);
    const limit = this.#tenant.view.limits[LIMIT_OF[resource]] * part;
    for (const { scope, share, counter } of this.#accounts) {
      if (counter[resource] === 0 || counter[resource] + amount <= limit * share) continue;
      const seconds = Math.ceil(((window + 1) * WINDOW_MS - now) / 1000);
      return new Refusal(
        'rate-limited',
        `too many ${resource === 'media' ? 'bytes of media' : resource} from this ${scope}; retry in ${seconds} s`,
      );
    }
    for (const { counter } of this.#accounts) counter[resource] += amount;
    return undefined;
  }

  /** Closing is free. Anything else that is not an event counts as a request. */
  spendOn(keys: readonly string[], message: Message): Refusal | undefined {
    const [verb, subject] = message;
    if (verb === 'CLOSE' || verb === 'NEG-CLOSE') return undefined;
    if (verb !== 'EVENT') return this.spend(keys, 'requests', 1 + valuesCost(message.slice(2)));
    const { kind, tags, content } = isRecord(subject) ? subject : ({} as Record<string, unknown>);
    if (isHandshake(kind) && this.#isStranger(keys)) {
      const bytes = typeof content === 'string' ? content.length : 0;
      return this.spend(keys, 'events', HANDSHAKE_COST + Math.floor(bytes / HANDSHAKE_BYTES_PER_UNIT));
    }
    const part = isExpendable(kind) ? EXPENDABLE_PART : 1;
    const cost = (this.#isCommand(kind, tags) ? COMMAND_COST : 1) + Math.floor(lengthOf(tags) / ITEMS_PER_UNIT);
    return this.spend(keys, 'events', cost, part);
  }

  /** The event has not been validated yet. */
  #isCommand(kind: unknown, tags: unknown): boolean {
    const command = this.#commands.get(kind);
    if (!command?.when) return command !== undefined;
    return Array.isArray(tags) && tags.every(Array.isArray) && command.when({ tags });
  }

  #isStranger(keys: readonly string[]): boolean {
    const { view } = this.#tenant;
    return view.community.mode !== 'open' && keys.every((key) => view.standing(key).class === 'visitor');
  }

  #open(window: number, keys: readonly string[]): void {
    const { view } = this.#tenant;
    const order = (key: string): number => BEST_FIRST.indexOf(view.standing(key).class);
    const key: string | undefined = keys.toSorted((a, b) => order(a) - order(b))[0];
    const standing = view.standing(key);
    // Or a member could multiply their rate by adding agents, and use up the share of the admins' apps.
    const owner = standing.role?.withinOwner && standing.role.sponsor;
    const participant = owner ? 'member' : standing.class;
    const account = (scope: Scope, name: string): Account => ({
      scope,
      share: SHARES[participant][scope],
      counter: this.#windows.counter(`${this.#tenant.name}:rate:${participant}:${name}`),
    });
    const own = key === undefined ? [] : [account('key', owner ? `agents:${owner}` : key)];
    this.#accounts = [...own, account('address', networkOf(this.#address)), account('community', '')];
    this.#window = window;
    this.#keys = keys;
  }
}
