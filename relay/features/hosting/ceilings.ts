import { z } from 'zod';
import { type Ceilings, LIMIT_NAMES } from '../../../schema/limits.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { amount } from '../../core/management/params.ts';
import type { Pod } from '../../core/tenants/pod.ts';

/** Some ceilings by name. Null lifts one. */
export const ceilingsSchema = z.partialRecord(z.enum(['storedMb', ...LIMIT_NAMES]), amount.min(1).nullable());

export type CeilingChanges = z.output<typeof ceilingsSchema>;

export function mergeCeilings({ settings }: Pod, before: Ceilings | undefined, changes: CeilingChanges): Ceilings {
  const above = LIMIT_NAMES.find((name) => (changes[name] ?? 0) > settings.ceilings[name]);
  if (above)
    throw new Refusal('invalid', `${above} may be ${settings.ceilings[above]} at most; MERIDIAN_CEILINGS raises that`);
  return Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([, value]) => value !== null));
}
