import { mode } from './community.ts';
import { request, signed } from './http.ts';
import { type Loaded, useLoad } from './load.ts';
import { signsSilently } from './session.ts';

export type Lag = Record<string, { state: string; lag_seconds: number }>;

export function useLag(): Loaded<Lag> {
  const gated = mode.value === 'members';
  const everyMs = gated && !signsSilently() ? 10_000 : 3000;
  return useLoad(() => (gated ? signed<Lag>('GET', '/lag') : request<Lag>('/lag')), [gated], everyMs);
}
