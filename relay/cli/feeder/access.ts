import { Batcher } from '../../../schema/batcher.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { npubOf } from '../../../schema/keys.ts';
import type { Client } from '../../client/client.ts';
import { type RetryOptions, retrying } from '../../client/retry.ts';
import { printable } from '../client/shown.ts';

/**
 * Gives a check that rejects if the key may not write in a channel. The relay is always asked after the call, since an
 * older answer would let a ban pass for the refusal of one message. Calls that come during one request share the next.
 */
export function accessChecker(client: Client, pubkey: string, retry: RetryOptions): (channel: string) => Promise<void> {
  async function checkAll(channels: string[]): Promise<undefined[]> {
    for (const channel of new Set(channels)) {
      const { allowed, reason } = await retrying(() => client.manage('can', pubkey, 'write', channel), retry);
      if (!allowed)
        throw new Failure(EXIT.failed, printable(`${npubOf(pubkey)} may not write in ${channel}: ${reason}`));
    }
    return [];
  }
  const checks = new Batcher(checkAll, { maxWeight: Number.POSITIVE_INFINITY });
  return (channel) => checks.add(channel);
}
