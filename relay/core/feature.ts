import type { BlobOwner } from '../../schema/blobs.ts';
import type { Shard } from '../../subsystems/store/index.ts';
import { attached } from '../runtime/attached.ts';
import type { ConsumerSlots } from '../runtime/consumers/catalogue.ts';
import type { TableSlots } from '../runtime/database.ts';
import type { Handler } from '../runtime/jobs/queue.ts';
import type { VerifiedRuleSlots } from './admission/verified-rule.ts';
import type { DoctorSlots } from './command-line/finding.ts';
import type { CommandLineSlots } from './command-line/methods.ts';
import type { CommandSlots } from './commands/command.ts';
import type { SocketSlots } from './connection/slots.ts';
import type { HttpSlots } from './http/slots.ts';
import type { IngestSlots } from './ingest/batch-writer.ts';
import type { QuerySlots } from './query/slots.ts';
import type { Pod } from './tenants/pod.ts';
import type { Tenant, TenantSlots } from './tenants/tenant.ts';
import type { Tenants } from './tenants/tenants.ts';
import type { TransferSlots } from './transfer/context.ts';

/**
 * Work that every pod repeats, with a pause between runs unless a run resolves to true. `onShard` has a loop for each
 * shard, so that one that is away holds up no other.
 */
export type Task = { readonly everyMs: number } & (
  | { run(stopping: AbortSignal): unknown }
  | { onShard(shard: Shard): unknown }
);

/**
 * All that one folder under `features/` adds to the relay. `relay.ts` lists them, and the core knows no other way to one.
 * Each folder of the core declares the slots that it runs. A feature keeps its state with `attached` or `perCommunity`.
 */
export interface Feature<Methods = unknown>
  extends CommandSlots,
    IngestSlots,
    VerifiedRuleSlots,
    TableSlots,
    CommandLineSlots,
    DoctorSlots,
    TransferSlots,
    HttpSlots,
    ConsumerSlots,
    TenantSlots,
    QuerySlots,
    SocketSlots {
  /** Name their type, as in `Feature<typeof METHODS>`, and the SDK and the console know them. */
  readonly methods?: Methods & HttpSlots['methods'];
  /** The handlers of its durable jobs, by type. */
  jobs?(tenants: Tenants): Record<string, Handler> | undefined;
  tasks?(tenants: Tenants): Task[];
  /** Deletes what it keeps of a purged community outside Postgres and the deployment's own bucket. */
  purge?(pod: Pod, shard: Shard, community: BlobOwner): Promise<void>;
  /** Closes what it has attached to the pod, once all work has ended. */
  close?(pod: Pod): Promise<void> | undefined;
}

/** A feature's state for each community, made on first use from the pod's services that it needs. */
export const perCommunity = <State>(create: (tenant: Tenant, pod: Pod) => State) =>
  attached((tenant: Tenant) => tenant.wire(create));
