import { z } from 'zod';
import { type Ceilings, LIMIT_NAMES } from '../../../schema/limits.ts';
import { invalid } from '../../../schema/reasons.ts';
import { Registry } from '../../../subsystems/hosting/index.ts';
import { amount } from '../../core/management/params.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import { attached } from '../../runtime/attached.ts';

/** What the hosting API works with. Its operations throw a `Refusal`, or the `Failure` that the command line would give. */
export type Hosting = Readonly<NonNullable<ReturnType<typeof hostingOf>>>;

/** There is none unless the settings turn hosting on. */
export const hostingOf = attached((tenants: Tenants) => {
  const { pod } = tenants;
  const { hosting: settings } = pod.settings;
  return (
    settings && {
      pod,
      tenants,
      settings,
      registry: new Registry(pod.store.tables, pod.store.directory),
      // It can be rotated while the pod runs, and a new community's key is sealed with it.
      get secret(): Buffer {
        return pod.settings.secret as Buffer;
      },
    }
  );
});

/** Some ceilings by name. Null lifts one. */
export const ceilingsSchema = z.partialRecord(z.enum(['storedMb', ...LIMIT_NAMES]), amount.min(1).nullable());

export type CeilingChanges = z.output<typeof ceilingsSchema>;

export function mergeCeilings({ pod }: Hosting, before: Ceilings | undefined, changes: CeilingChanges): Ceilings {
  const { ceilings } = pod.settings;
  const above = LIMIT_NAMES.find((name) => (changes[name] ?? 0) > ceilings[name]);
  if (above) throw invalid(`${above} may be ${ceilings[above]} at most; MERIDIAN_CEILINGS raises that`);
  return Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([, value]) => value !== null));
}
