import { nowSeconds, tagValue } from '../../../schema/event.ts';
import type { Job } from '../../../schema/jobs.ts';
import { hasExpired, isWorkflowOutput } from '../../../schema/kinds.ts';
import {
  CLASSES,
  classOf,
  type Device,
  type LiveLease,
  PushLeaseStore,
  sendWakeUp,
} from '../../../subsystems/push/index.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import { canPush } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { Reader } from '../../core/access/reader.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { readBlocks } from '../members/index.ts';
import { pushOf } from './keys.ts';

/** What comes this soon after a wake-up shares the next one. */
const QUIET_MS = 3000;

/** Blocking a key also silences its workflows, and the history of their runs. */
function senderOf(event: StoredEvent, self: string): string {
  return (event.pubkey === self && isWorkflowOutput(event) && tagValue(event, 'p')) || event.pubkey;
}

/** The class that the pending events call for, counting only those that are still there and that the holder may hear of now. */
async function classToSend(
  access: CommunityAccess,
  { holder, pending }: LiveLease,
  device: Device,
): Promise<ReturnType<typeof classOf>> {
  const { store, view } = access;
  await access.confirm();
  if (canPush(view, holder).refusal) return undefined;
  const reader = new Reader(view, [holder]);
  const blocked = (await readBlocks(access, [holder])).get(holder);
  const classes = new Set<ReturnType<typeof classOf>>();
  for await (const page of store.open(await store.indexEntriesOf(pending))) {
    const readable = page
      .filter((event) => reader.sees(event, event.entry.audience))
      .filter((event) => !blocked?.has(senderOf(event, view.community.self)) && !hasExpired(event, nowSeconds()))
      .map((event) => asFiltered(event, event.entry.audience, view));
    classes.add(classOf(device, readable));
  }
  return CLASSES.findLast((name) => classes.has(name));
}

/** Each try judges afresh. When the tries are used up the lease stays, and its next event starts them again. */
export async function deliver(tenant: Tenant, job: Job): Promise<void> {
  const id = Number(job.key);
  const lease = await new PushLeaseStore(tenant.tables, tenant.id).live(id);
  if (!lease?.pending.length) return;
  if (lease.quietMs > 0) return job.sleep(lease.quietMs);
  const { keys, outgoing, unsealDevice } = pushOf(tenant);
  const device = unsealDevice(lease.event, lease.sealed);
  const level = await classToSend(tenant, lease, device);
  const vapid = { ...keys.vapid, subject: `https://${tenant.view.community.hosts[0]}` };
  const outcome = level && (await sendWakeUp({ outgoing, vapid, signal: job.signal }, device, level));
  await job.finish((sql) => {
    const leases = new PushLeaseStore(sql, tenant.id);
    if (outcome === 'gone') return [leases.end('id', [id])];
    return [leases.settle(id, Math.max(...lease.pending), outcome ? QUIET_MS : 0)];
  });
}
