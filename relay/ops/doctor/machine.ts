// The checks that need no database.

import { fail, pass, problemsOr, some, type Verdict, warn } from '../../core/command-line/finding.ts';
import { loadTransport } from '../../core/transport/index.ts';
import { FEATURES } from '../../relay.ts';
import { chooseConsumers } from '../../runtime/consumers/catalogue.ts';
import { type Settings, VARIABLE_NAMES } from '../../runtime/settings.ts';

/** What single commands read, and what Kubernetes sets for a service whose name begins with "meridian". */
const READ_ELSEWHERE = /^MERIDIAN_(BACKUP_PASSPHRASE$|URL$|ARCHIVE_|(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_(TCP|UDP)))/;

const FEWEST_FILES = 4096;
const ENOUGH_FILES = 65_536;

export async function checkSettings(settings: Settings, env: NodeJS.ProcessEnv): Promise<Verdict[]> {
  chooseConsumers(FEATURES, settings, settings.consumers);
  const transport = await loadTransport(settings.transport);
  const unknown = Object.keys(env)
    .filter((name) => name.startsWith('MERIDIAN_') && !VARIABLE_NAMES.includes(name))
    .filter((name) => !READ_ELSEWHERE.test(name) && !env[name]?.startsWith('tcp://'));
  return problemsOr(
    `They are valid. The database is ${settings.databaseUrl ? 'outside' : 'embedded'}, and the transport ${transport.name}.`,
    unknown.length > 0 && warn(`Nothing reads ${some(unknown)}.`, 'Check the spelling against docs/settings.md.'),
    !settings.rateLimits && warn('Rate limits are off.', 'Unset MERIDIAN_RATE_LIMITS, which is for benchmarks.'),
    settings.adminDatabaseUrls.length > 0 &&
      warn('MERIDIAN_ADMIN_DATABASE_URL is set.', 'Give it to `meridian db` alone. The relay must not have it.'),
    ...FEATURES.map((feature) => feature.unmet?.(settings)),
  );
}

/** Node has raised its soft limit to the hard one. Call this before opening sockets: the report looks their names up. */
export function checkFileLimit(): Verdict {
  const report = process.report.getReport() as { userLimits: { open_files: { soft: number | 'unlimited' } } };
  const { soft } = report.userLimits.open_files;
  if (soft === 'unlimited' || soft >= ENOUGH_FILES) return pass(`The limit on open files is ${soft}.`);
  return (soft < FEWEST_FILES ? fail : warn)(
    `The limit on open files is ${soft}, and each connection takes one.`,
    `Raise it to ${ENOUGH_FILES} or more: LimitNOFILE in systemd, ulimits.nofile in Compose, or \`ulimit -n\`.`,
  );
}
