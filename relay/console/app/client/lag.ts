import { mode } from './community.ts';
import { request, signed } from './http.ts';
import { type Loaded, useLoad } from './load.ts';
import { identity } from './session.ts';

export type Lag = Record<string, { state: string; lag_seconds: number }>;

export function useLag(): Loaded<Lag> {
  const gated = mode.value === 'members';
  // Any signer but the browser's may show each signature to its user.
  const everyMs = gated && identity.value?.type !== 'browser' ? 10_000 : 3000;
  return useLoad(() => (gated ? signed<Lag>('GET', '/lag') : request<Lag>('/lag')), [gated], everyMs);
}
