import { Refusal } from '../../../schema/reasons.ts';
import { perCommunity } from '../../core/feature.ts';
import { reading } from '../../core/management/method.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { talliesOf } from './pod-tallies.ts';

const NO_POD = new Refusal('unsupported', 'only a running relay has these counts, so ask it with meridian top');

export const talliesFor = perCommunity((_, pod) => talliesOf(pod));

export async function readTop(tenant: Tenant) {
  const { writers, kinds, addresses, partial } = await talliesFor(tenant).lists(tenant.name);
  return {
    writers: writers.map(({ name, events, address }) => ({
      pubkey: name,
      events,
      address,
      banned: tenant.view.standing(name).ban !== undefined,
    })),
    kinds: kinds.map(({ name, events }) => ({ kind: Number(name), events })),
    addresses: addresses.map(({ name, events }) => ({ address: name, events })),
    partial,
  };
}

export type Top = Awaited<ReturnType<typeof readTop>>;

export const TOP_METHODS = {
  /** Lists the keys, kinds and addresses that wrote the most in the last hour. It works only over HTTP. */
  gettop: reading('manage', ({ access, holder }) => (holder ? readTop(access as Tenant) : NO_POD)),
};
