import type { Context, Hono } from 'hono';
import type { Filter } from '../../../schema/filter.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { CallBinding, HostBinder } from '../connection/binding.ts';
import type { ManagementSlots } from '../management/methods.ts';
import type { Origin } from '../tenants/origin.ts';
import type { Pod } from '../tenants/pod.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { Tenants } from '../tenants/tenants.ts';
import type { HttpCall } from '../transport/transport.ts';
import type { Caller } from './caller.ts';

export interface Environment {
  Bindings: { head: HttpCall; refuse(refusal: Refusal): void };
  Variables: CallBinding;
}

export type App = Hono<Environment>;
export type RouteContext = Context<Environment>;

/** The parts of a pod that routes may need besides their call. */
export interface RouteServices {
  readonly pod: Pod;
  readonly tenants: Tenants;
  readonly binder: HostBinder;
  readonly lifecycle: {
    readonly closedBecause: string | undefined;
    readiness(): Promise<{ ready: boolean; text: string }>;
  };
}

/** Fields of NIP-11. The two lists and `limitation` are added to the core's. */
export interface Information {
  readonly supported_nips?: readonly number[];
  readonly supported_extensions?: readonly string[];
  readonly limitation?: Readonly<Record<string, unknown>>;
  readonly [field: string]: unknown;
}

/** One filter of `POST /query`. With a `view`, it is answered by that, and not from the stored events. */
export interface QueryItem {
  readonly filter: Filter;
  readonly view?: () => Promise<Uint8Array[] | Refusal>;
}

export interface QueryViews {
  /** The fields that it reads, beyond those of a NIP-01 filter. */
  readonly fields?: readonly string[];
  /** Gives nothing for a filter that asks for none of its views. `input` is the filter as it was sent. */
  read(caller: Caller, filter: Filter, input: Record<string, unknown>): QueryItem | Refusal | undefined;
}

export interface HttpSlots extends ManagementSlots {
  /** Adds routes that run once the Host header has been bound to a community. */
  routes?(app: App, services: RouteServices): void;
  /** Adds routes that run before that, for hosts that need not be a community's. */
  unboundRoutes?(app: App, services: RouteServices): void;
  information?(tenant: Tenant, pod: Pod, origin: Origin): Information | undefined;
  readonly views?: QueryViews;
  /** Rewrites an answer with a status of 400 or more, whichever route made it. */
  rewriteError?(request: Request, response: Response): Promise<Response>;
}
