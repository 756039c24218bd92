import { computed, signal } from '@preact/signals';
import type { Mode } from '../../../../schema/community.ts';
import { type Capability, COMMUNITY, definitionOf } from '../../../../schema/grants.ts';
import { Kind } from '../../../../schema/kinds.ts';
import type { relayInformation } from '../../../core/http/info.ts';
import { manage, Refused, type Result, request } from './http.ts';
import { me } from './session.ts';
import { subscribe } from './socket.ts';

/** NIP-11. */
export type Information = ReturnType<typeof relayInformation>;

export const information = signal<Information>();
/** The signed-in key's rows that are in force. They only choose what is shown: the relay decides every request. */
export const myGrants = signal<Result<'listgrants'>>([]);

export const mode = computed((): Mode => {
  const { auth_required, restricted_writes } = information.value?.limitation ?? {};
  return auth_required ? 'members' : restricted_writes ? 'curated' : 'open';
});
export const myRole = computed(() => {
  const own = myGrants.value.find(({ channel, role }) => channel === null && definitionOf(COMMUNITY, role));
  return own?.role ?? (mode.value === 'members' && myGrants.value.length > 0 ? 'guest' : undefined);
});
export const mayEnter = computed(() => mode.value !== 'members' || myRole.value !== undefined);

export function may(capability: Capability): boolean {
  return definitionOf(COMMUNITY, myRole.value)?.capabilities.includes(capability) === true;
}

async function grantsOf(key: string | undefined): Promise<Result<'listgrants'>> {
  try {
    return key ? (await manage('listgrants', { key })).filter(({ inForce }) => inForce) : [];
  } catch (error) {
    if (error instanceof Refused && ['restricted', 'blocked'].includes(error.prefix ?? '')) return [];
    throw error;
  }
}

/** Asks again what the community is, and what the signed-in key is in it. */
export async function refresh(): Promise<true> {
  const key = me.peek();
  information.value = await request<Information>('/info');
  const grants = await grantsOf(key);
  if (key === me.peek()) myGrants.value = grants;
  return true;
}

/** Refreshes whenever the relay announces that the key came or went, or stops talking to it. */
export function watchStanding(key: string): () => void {
  const kinds = [Kind.memberAdded, Kind.memberRemoved, Kind.addedNotice, Kind.removedNotice, Kind.putUser];
  const changed = (): void => void refresh().catch(() => undefined);
  return subscribe([{ kinds, '#p': [key], limit: 0 }], { event: changed, closed: changed });
}

me.subscribe(() => {
  myGrants.value = [];
});
