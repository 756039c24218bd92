import type { Refusal } from '../../../schema/reasons.ts';
import { attached } from '../../runtime/attached.ts';
import { UNAVAILABLE } from '../access/refusals.ts';
import { checkVerified, type Verified, type VerifiedRule, verifiedRulesFor } from '../admission/verified-rule.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { Check } from './verify-queue.ts';

const rulesOf = attached((tenant: Tenant) =>
  tenant.wire((_, pod) => verifiedRulesFor(pod.features, tenant, pod, tenant.holder)),
);

interface Waiting {
  readonly submission: Verified & Check;
  signature?: 'valid' | 'refused';
}

/** Puts one sender's verified events to the `VerifiedRule`s: in the order sent, and a batch at a time. */
export class Screening {
  readonly #rules: readonly VerifiedRule[];
  readonly #report: (error: unknown) => void;
  readonly #line: Waiting[] = [];
  #running = false;

  private constructor(tenant: Tenant) {
    this.#rules = rulesOf(tenant);
    this.#report = tenant.pod.errors.report;
  }

  /** There is none where there are no such rules. */
  static of(tenant: Tenant): Screening | undefined {
    return rulesOf(tenant).length > 0 ? new Screening(tenant) : undefined;
  }

  /** Gives what stands in for the event in the verify queue. */
  add(submission: Verified & Check): Check {
    const waiting: Waiting = { submission };
    this.#line.push(waiting);
    const checked = (refusal: Refusal | undefined): void => {
      waiting.signature = refusal ? 'refused' : 'valid';
      if (refusal) submission.checked(refusal);
      if (this.#running) return;
      this.#running = true;
      queueMicrotask(() => void this.#run());
    };
    return { json: submission.json, checked };
  }

  async #run(): Promise<void> {
    const line = this.#line;
    while (line[0]?.signature) {
      const end = line.findIndex(({ signature }) => !signature);
      const taken = line.splice(0, end < 0 ? line.length : end);
      const batch = taken.filter(({ signature }) => signature === 'valid').map(({ submission }) => submission);
      const refused = await checkVerified(this.#rules, batch).catch(this.#report);
      for (const submission of batch) submission.checked(refused ? refused.get(submission) : UNAVAILABLE);
    }
    this.#running = false;
  }
}
