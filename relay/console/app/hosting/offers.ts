import { signal } from '@preact/signals';
import type { StaffOffer } from '../../../features/hosting/shown.ts';
import { request } from '../client/http.ts';

const known = signal<StaffOffer>({});
let asked = false;

export async function fetchOffer(): Promise<StaffOffer> {
  known.value = await request<StaffOffer>('/api/staff');
  return known.value;
}

/** For the menu, which does without these pages if the relay does not say. */
export function offer(): StaffOffer {
  if (!asked) fetchOffer().catch(() => undefined);
  asked = true;
  return known.value;
}
