import { signal } from '@preact/signals';
import { request } from '../../../console/app/client/http.ts';
import type { StaffOffer } from '../staff-routes.ts';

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
