import { npubOf } from '../../../schema/keys.ts';
import { VERSION } from '../../runtime/version.ts';
import type { AccessView } from '../access/view.ts';
import type { Origin } from '../tenants/origin.ts';
import type { Pod } from '../tenants/pod.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { HttpSlots, Information } from './slots.ts';

const SUPPORTED_NIPS = [1, 9, 11, 13, 17, 40, 42, 45, 59, 62, 67, 70, 86, 91, 98];
const EXTENSIONS = ['http-events', 'http-query', 'http-count', 'before-id'];

/** NIP-11's `pubkey`, which names the administrator. */
function adminKeyOf(view: AccessView): string | undefined {
  const { settings, mode, self } = view.community;
  if (settings.adminKey) return settings.adminKey;
  // nostr-tools' NIP-29 helpers take `pubkey` for the key that signs group state, and find no group under any other.
  if (view.channels.some(({ hidden, deleted }) => !hidden && !deleted)) return self;
  // Strangers learn who owns a members' community only while it gives them no other contact.
  return mode === 'members' && settings.contact ? undefined : view.owner;
}

/** NIP-11. Every limit in it is read from the same place as the check that enforces it. */
export function relayInformation(pod: Pod, tenant: Tenant, origin: Origin) {
  const { view } = tenant;
  const { community, limits, owner } = view;
  const { name, description, icon, banner, contact, termsOfService, privacyPolicy, minPow = 0 } = community.settings;
  const features: readonly HttpSlots[] = pod.features;
  const added: Information[] = features.map((feature) => feature.information?.(tenant, pod, origin) ?? {});
  const document = {
    name: name ?? community.hosts[0],
    description,
    icon,
    banner,
    contact: contact ?? (owner && `nostr:${npubOf(owner)}`),
    pubkey: adminKeyOf(view),
    self: community.self,
    terms_of_service: termsOfService,
    privacy_policy: privacyPolicy,
    software: pod.settings.softwareUrl,
    version: VERSION,
    ...Object.fromEntries(added.flatMap(Object.entries)),
    supported_nips: [...SUPPORTED_NIPS, ...added.flatMap((each) => each.supported_nips ?? [])].sort((a, b) => a - b),
    supported_extensions: [...EXTENSIONS, ...added.flatMap((each) => each.supported_extensions ?? [])],
    limitation: {
      max_message_length: limits.maxMessageBytes,
      max_subscriptions: limits.maxSubscriptions,
      max_filters: limits.maxFilters,
      max_filter_values: limits.maxFilterValues,
      max_limit: limits.maxLimit,
      default_limit: limits.defaultLimit,
      max_subid_length: limits.maxSubidLength,
      max_event_tags: limits.maxTags,
      max_content_length: limits.maxContentLength,
      min_pow_difficulty: minPow,
      created_at_upper_limit: limits.maxFutureSeconds,
      auth_required: community.mode === 'members',
      restricted_writes: community.mode !== 'open' || minPow > 0 || !!community.settings.allowedKinds?.length,
      payment_required: false,
      ...Object.fromEntries(added.flatMap(({ limitation = {} }) => Object.entries(limitation))),
    },
  };
  return document as typeof document & Information;
}
