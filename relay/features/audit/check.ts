import { serializeEvent } from '../../../schema/event.ts';
import type { CheckEvents } from '../../../subsystems/audit/index.ts';
import { createVerifier, Verdict } from '../../../subsystems/verify/index.ts';
import { readSettings } from '../../runtime/settings.ts';

/** Runs `work` with a thread of its own for checking signatures, so that no client's event waits behind an audit. */
export async function withCheck<T>(work: (check: CheckEvents) => Promise<T>): Promise<T> {
  const verifier = createVerifier({ engine: readSettings(process.env).verify, threads: 1 });
  try {
    return await work(async (events) =>
      Array.from(await verifier.verify(events.map(serializeEvent)), (verdict) => verdict === Verdict.valid),
    );
  } finally {
    await verifier.close();
  }
}
