import type { HostingSettings } from '../../../schema/hosting/settings.ts';
import { Registry } from '../../../subsystems/hosting/index.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import { attached } from '../../runtime/attached.ts';

/** What the hosting API works with. Its operations throw a `Refusal`, or the `Failure` that the command line would give. */
export interface Hosting {
  readonly pod: Pod;
  readonly tenants: Tenants;
  readonly settings: HostingSettings;
  readonly registry: Registry;
  readonly secret: Buffer;
}

/** There is none unless the settings turn hosting on. */
export const hostingOf = attached((tenants: Tenants): Hosting | undefined => {
  const { pod } = tenants;
  const { hosting: settings, secret } = pod.settings;
  return (
    settings && {
      pod,
      tenants,
      settings,
      registry: new Registry(pod.store.tables, pod.store.directory),
      secret: secret as Buffer,
    }
  );
});
