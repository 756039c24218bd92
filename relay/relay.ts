import type { Logger } from 'pino';
import type { Store } from '../subsystems/store/index.ts';
import { webConsole } from './console/index.ts';
import type { Feature } from './core/feature.ts';
import type { Relay } from './core/start.ts';
import { agents } from './features/agents/index.ts';
import { apps } from './features/apps/index.ts';
import { archive } from './features/archive/index.ts';
import { audit } from './features/audit/index.ts';
import { cleanup } from './features/cleanup/index.ts';
import { feed } from './features/feed/index.ts';
import { git } from './features/git/index.ts';
import { groups } from './features/groups/index.ts';
import { hosting } from './features/hosting/index.ts';
import { huddles } from './features/huddles/index.ts';
import { links } from './features/links/index.ts';
import { media } from './features/media/index.ts';
import { members } from './features/members/index.ts';
import { payments } from './features/payments/index.ts';
import { presence } from './features/presence/index.ts';
import { push } from './features/push/index.ts';
import { search } from './features/search/index.ts';
import { spam } from './features/spam/index.ts';
import { streams } from './features/streams/index.ts';
import { sync } from './features/sync/index.ts';
import { top } from './features/top/index.ts';
import { trust } from './features/trust/index.ts';
import { workflows } from './features/workflows/index.ts';
import { writePolicy } from './features/write-policy/index.ts';
import type { Settings } from './runtime/settings.ts';

/** Rules, routes and commands are tried in this order. Delete a line to build a relay without that feature. */
// biome-ignore format: a line for each feature
const LISTED = [
  members,
  groups,
  presence,
  feed,
  audit,
  search,
  workflows,
  push,
  media,
  git,
  streams,
  huddles,
  archive,
  sync,
  links,
  hosting,
  apps,
  agents,
  payments,
  trust,
  cleanup,
  top,
  spam,
  writePolicy,
  webConsole,
] as const;

export const FEATURES: readonly Feature[] = LISTED;

type MethodsOf<List> = List extends readonly [Feature<infer First>, ...infer Rest] ? First & MethodsOf<Rest> : unknown;

declare module './core/management/methods.ts' {
  interface Methods extends Readonly<MethodsOf<typeof LISTED>> {}
}

/** Starts a pod with every feature. The caller owns the store. */
export async function startRelay(settings: Settings, store: Store, log: Logger, sharedPort = false): Promise<Relay> {
  // Every command loads this file for its list, and only `serve` needs the transports and the bus.
  const { startPod } = await import('./core/start.ts');
  return startPod(FEATURES, settings, store, log, sharedPort);
}
