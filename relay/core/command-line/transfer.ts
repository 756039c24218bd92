import type { Command } from 'commander';
import { createVerifier } from '../../../subsystems/verify/index.ts';

import { admissionOf } from '../admission/admission.ts';
import { verifiedRulesFor } from '../admission/verified-rule.ts';
import type { TransferContext, TransferSlots } from '../transfer/context.ts';
import { featuresOf } from './methods.ts';
import { Progress } from './progress.ts';
import { findCommunity, type Session, withSession } from './session.ts';

type Counts = Record<string, number>;

/** Runs an import, an export or a sync for the command's `--host`, and shows the sum of `counts` as its progress. */
export function withTransfer(
  command: Command,
  counts: Counts,
  work: (job: TransferContext, session: Session, progress: Progress) => Promise<void>,
): Promise<void> {
  const features = featuresOf(command);
  const run = async (session: Session): Promise<void> => {
    const { store, settings } = session;
    const community = await findCommunity(session, command.opts<{ host: string }>().host);
    const admission = admissionOf(features);
    const records = features.flatMap((feature: TransferSlots) => feature.records ?? []);
    const { createLog } = await import('../../runtime/logger.ts');
    const own = { settings, log: createLog(settings.logLevel, process.stderr) };
    const verifiedRules: TransferContext['verifiedRules'] = (access) => verifiedRulesFor(features, access, own);
    const verifier = createVerifier({ engine: settings.verify, threads: settings.threads.verify });
    const context = { store, community, admission, records, verifiedRules, verifier, ceilings: settings.ceilings };
    const progress = new Progress(() => Object.values(counts).reduce((sum, count) => sum + count), 'events');
    await work({ ...context, report: (text) => progress.note(text) }, session, progress).finally(() => {
      progress.stop();
      return verifier.close();
    });
  };
  return withSession(run, { features });
}

export function describeCounts(counts: Counts): string {
  return Object.entries(counts)
    .map(([name, count]) => `${count} ${name === 'duplicate' ? 'already there' : name}`)
    .join(', ');
}
