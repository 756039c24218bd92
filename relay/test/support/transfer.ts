// Import and export in the test's own process, which spares the start of a command for each.

import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterAll, expect } from 'vitest';
import type { Community } from '../../../schema/community.ts';
import { createVerifier, type Verifier } from '../../../subsystems/verify/index.ts';
import { admissionOf } from '../../core/admission/admission.ts';
import { noImports } from '../../core/transfer/committer.ts';
import type { TransferContext } from '../../core/transfer/context.ts';
import { exportEvents } from '../../ops/transfer/export.ts';
import { importEvents } from '../../ops/transfer/import.ts';
import type { ImportOptions } from '../../ops/transfer/importer.ts';
import { FEATURES } from '../../relay.ts';
import { openStore } from '../../runtime/database.ts';
import { signingKeyOf } from '../../runtime/seal.ts';
import { readSettings } from '../../runtime/settings.ts';
import { keyringOf } from './archive.ts';
import type { Deployment } from './deployment.ts';

let verifier: Verifier | undefined;
afterAll(() => verifier?.close());

export const secretOf = ({ env }: Deployment) => Buffer.from(env.MERIDIAN_SECRET, 'hex');

async function withJob<T>(
  d: Deployment,
  id: number,
  report: TransferContext['report'],
  work: (job: TransferContext) => Promise<T>,
) {
  const { verify, ceilings } = readSettings(d.env);
  verifier ??= createVerifier({ engine: verify, threads: 1 });
  const connection = { url: d.database.env.DATABASE_URL, options: {} };
  const store = openStore({ connection, secret: secretOf(d) }, 0, keyringOf(d).segments, FEATURES);
  try {
    const community = (await store.directory.get(id)) as Community;
    return await work({
      store,
      community,
      verifier,
      ceilings,
      report,
      admission: admissionOf(FEATURES),
      records: FEATURES.flatMap(({ records }) => records ?? []),
      verifiedRules: () => [],
    });
  } finally {
    await store.close();
  }
}

/** The counts, and what the operator is told. */
export async function importText(d: Deployment, { id }: { id: number }, input: string, options: ImportOptions = {}) {
  const counts = noImports();
  let told = '';
  const report = (line: string) => {
    told += `${line}\n`;
  };
  await withJob(d, id, report, (job) => importEvents(job, Readable.from([Buffer.from(input)]), counts, options));
  return { spared: 0, ...counts, told };
}

export function exportText(d: Deployment, { id }: { id: number }): Promise<string> {
  return withJob(d, id, expect.fail, (job) =>
    text(exportEvents(job, { exported: 0, bad: 0 }, () => signingKeyOf(secretOf(d), job.community))),
  );
}
