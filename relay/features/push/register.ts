import type { BlockList } from 'node:net';
import { serializeEvent } from '../../../schema/event.ts';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  PUSH_LIMITS,
  type PushLease,
  PushLeaseStore,
  readLease,
  termsOfLease,
} from '../../../subsystems/push/index.ts';
import { asAccepted } from '../../core/access/accepted-event.ts';
import { canPush } from '../../core/access/can.ts';
import { Reader } from '../../core/access/reader.ts';
import { type Answer, answerOf } from '../../core/admission/admission.ts';
import { kindAllowed } from '../../core/admission/rules.ts';
import type { CommandContext, CommandDefinition } from '../../core/commands/command.ts';
import { bareHost, isForbiddenAddress, isListed } from '../../runtime/addresses.ts';
import { pushOf } from './keys.ts';

/** Refuses now what could never be sent. A name's addresses are judged when it is dialled. */
function checkEndpoint(endpoint: string, listed: BlockList): Refusal | undefined {
  const { protocol, username, password } = new URL(endpoint);
  const address = bareHost(endpoint);
  if (username || password) return invalid('the endpoint may not hold a user name or password');
  if (isForbiddenAddress(address, listed)) return invalid("the endpoint's address is not public");
  return protocol === 'https:' || isListed(listed, address) ? undefined : invalid('the endpoint must be https');
}

function checkLease(
  { tenant, view, actor }: CommandContext,
  { origin, device, filters }: PushLease,
): Refusal | undefined {
  if (!view.community.hosts.includes(hostOfAddress(origin) ?? '')) {
    return invalid("the lease's origin is not this community");
  }
  if (!device) return undefined;
  return checkEndpoint(device.endpoint, pushOf(tenant).outgoingAllow) ?? new Reader(view, [actor]).check(filters);
}

async function register(context: CommandContext, epoch: number): Promise<Answer> {
  const { tenant, view, event, actor } = context;
  const lease = canPush(view, actor).refusal ?? (await readLease(event, pushOf(tenant).keys));
  if (lease instanceof Refusal) return lease;
  const refusal = checkLease(context, lease);
  if (refusal) return refusal;

  const last = await new PushLeaseStore(tenant.router.reads, tenant.id).standing(actor, lease.name);
  if (last.event === event.id) return answerOf('duplicate');
  if (lease.generation <= (last.generation ?? -1)) {
    return invalid(`generation must be above ${last.generation}`);
  }
  if (lease.device && last.others >= PUSH_LIMITS.max_leases) {
    return new Refusal('restricted', `a key may hold ${PUSH_LIMITS.max_leases} leases`);
  }

  const events = [asAccepted(event, serializeEvent(event), view, undefined)];
  const sealed = lease.device ? pushOf(tenant).sealDevice(event.id, lease.device) : null;
  const terms = termsOfLease(lease.filters, (id) => view.channel(id)?.number);
  const commit = await tenant.store.commitAlong(epoch, events, (sql) => [
    new PushLeaseStore(sql, tenant.id).put(event, lease, sealed, terms),
  ]);
  tenant.committed(events, commit);
  return answerOf(commit.outcomes[0]);
}

/** It is no administrative act, so it commits by itself: the event and the lease, or neither. */
export const registerLease: CommandDefinition = {
  kinds: [Kind.pushLease],
  also: [kindAllowed],
  async plan(context) {
    const result = await context.tenant.inEpoch((epoch) => register(context, epoch));
    return result instanceof Refusal ? result : { idle: true, result };
  },
};
