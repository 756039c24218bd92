import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Audience, isContents, scopeOf } from '../../../schema/audience.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Sender, Submission } from '../../core/ingest/submission.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { rangeName } from '../../runtime/address-ranges.ts';
import { attached } from '../../runtime/attached.ts';
import { seal, tryUnseal } from '../../runtime/seal.ts';
import { HourTally, type Lists, merge } from './tally.ts';

export const TICK_MS = 1000;
const ASKED = 'top-asked';
/** How long pods go on reporting after a question, and how long a report lasts. */
const REPORT_MS = 5000;
const ANSWER_MS = 1.5 * TICK_MS;

/** The rows that a pod keeps for all its communities. Each takes about 200 bytes. */
const MOST_ROWS = 100_000;

type Counted = Pick<Tenant, 'name' | 'view'>;

/** Only what every admin may read is counted, so that no figure tells who writes anywhere else. */
function isOpenToAdmins(view: AccessView, audience: number): boolean {
  if (audience === Audience.everyone) return true;
  const channel = isContents(audience) ? view.channelAt(scopeOf(audience)) : undefined;
  return channel !== undefined && !channel.private && !channel.hidden && channel.type !== 'dm';
}

/**
 * A pod's tallies, which outlast a community's time in its memory. They leave the process only while someone is asking,
 * and then sealed, since the shared state may be written to a disk.
 * @public since the declarations of other files name it.
 */
export class PodTallies {
  readonly #pod: Pod;
  readonly #id = randomUUID();
  /** As a ban names them, so that a spammer cannot hide by going through an IPv6 /64. */
  readonly #addresses = new WeakMap<Sender, string>();
  readonly #tallies = new Map<string, HourTally>();

  constructor(pod: Pod) {
    this.#pod = pod;
  }

  count({ name, view }: Counted, { accepted: { event, audience }, arrival, sender }: Submission): void {
    if (!isOpenToAdmins(view, audience)) return;
    let tally = this.#tallies.get(name);
    if (!tally) {
      tally = new HourTally(Date.now());
      this.#tallies.set(name, tally);
    }
    let address = this.#addresses.get(sender);
    if (address === undefined) {
      address = rangeName(arrival.address ?? '') ?? '';
      this.#addresses.set(sender, address);
    }
    tally.add(event.pubkey, event.kind, address || undefined);
  }

  async tick(): Promise<void> {
    const now = Date.now();
    for (const [name, tally] of this.#tallies) if (!tally.advance(now)) this.#tallies.delete(name);
    this.#keepWithinBounds();
    const { shared, settings } = this.#pod;
    if (!shared || this.#tallies.size === 0) return;
    for (const name of (await shared.listed(ASKED)).keys()) {
      const lists = this.#tallies.get(name)?.lists();
      const report = lists && seal(settings.secret as Buffer, Buffer.from(JSON.stringify(lists)), `top ${name}`);
      if (report) await shared.enlist(`${name}:top`, this.#id, report.toString('base64'), REPORT_MS);
    }
  }

  /** In a cluster, it first gives every pod time to report. The lists are `partial` if the others could not be asked. */
  async lists(name: string): Promise<Lists & { partial: boolean }> {
    const { shared, settings } = this.#pod;
    await shared?.enlist(ASKED, name, '', REPORT_MS).then(() => sleep(ANSWER_MS));
    const others = [...((await shared?.listed(`${name}:top`)) ?? [])].flatMap(([pod, report]) => {
      const json =
        pod !== this.#id && tryUnseal(settings.secret as Buffer, Buffer.from(report, 'base64'), `top ${name}`);
      return json ? [JSON.parse(json.toString()) as Lists] : [];
    });
    const own = this.#tallies.get(name);
    const partial = shared !== undefined && !(await shared.listed(ASKED)).has(name);
    return { ...merge(own ? [...others, own.lists()] : others), partial };
  }

  /** Those that hold more than an even share pay. */
  #keepWithinBounds(): void {
    const tallies = [...this.#tallies.values()];
    if (tallies.reduce((sum, { size }) => sum + size, 0) <= MOST_ROWS) return;
    const share = MOST_ROWS / tallies.length;
    for (const tally of tallies) if (tally.size > share) tally.shrink(share / 2);
  }
}

export const talliesOf = attached((pod: Pod) => new PodTallies(pod));
