import { z } from 'zod';
import { type CommunitySettings, MODES, type Mode } from '../../../schema/community.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { LIMIT_NAMES, type Limits, limitsSchema } from '../../../schema/limits.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { rangeName } from '../../runtime/address-ranges.ts';
import { removeLapsed } from '../access/roles.ts';
import type { AccessView } from '../access/view.ts';
import { listEntry } from './live-marks.ts';
import { change, changing, type MethodCall, method, reading } from './method.ts';
import { address, key, kind, text } from './params.ts';

export const link = z.union(
  [z.literal(''), text.pipe(z.url({ protocol: /^https?$/ }))],
  'an http or https URL is needed',
);

/** The settings that an admin reads and changes as they are stored. An empty text clears one. */
const plainSettings = z.object({
  name: text,
  description: z.string().max(10_000),
  icon: text,
  banner: link,
  contact: text,
  adminKey: z.union([z.literal(''), key], 'a public key, in hex or as an npub, is needed'),
  termsOfService: link,
  privacyPolicy: link,
  minPow: z.int().min(0).max(256),
  eoseHints: z.boolean(),
  adminOnlyAgents: z.boolean(),
});

interface ShownSettings extends Pick<CommunitySettings, keyof typeof plainSettings.shape> {
  readonly hosts: readonly string[];
  readonly mode: Mode;
  readonly limits: Limits;
  readonly ceilings: Limits;
}

/** Below these, the call that would raise them again could not get through. */
const FLOORS: Partial<Limits> = { maxMessageBytes: 16_384, rateRequests: 100, rateBytes: 65_536 };
const NO_RELAY = new Refusal('unsupported', 'only a running relay knows its activity, so ask it over HTTP');

/** The operator pays for the bytes, so within the ceilings only the operator can give the community more. */
export function checkLimit(
  { access: { view }, actor }: MethodCall,
  name: keyof Limits,
  value: number,
): Refusal | undefined {
  if (value > view.ceilings[name]) return invalid(`${name} may be ${view.ceilings[name]} at most`);
  if (actor === OPERATOR) return undefined;
  if (value < (FLOORS[name] ?? 0)) return invalid(`${name} must be ${FLOORS[name]} at least`);
  const raised = name === 'maxStorageMb' && value > view.limits[name];
  return raised ? new Refusal('restricted', "only the operator can raise the community's quota") : undefined;
}

const settingsChange = z.strictObject({ ...plainSettings.shape, mode: z.enum(MODES), limits: limitsSchema }).partial();

/** Refuses a change that was made from values which are no longer the stored ones. */
function checkUnchanged(
  view: AccessView,
  { limits = {}, ...rest }: z.output<typeof settingsChange>,
): Refusal | undefined {
  const now: Record<string, unknown> = { ...view.community.settings, mode: view.community.mode, ...view.limits };
  const [name] =
    Object.entries({ ...rest, ...limits }).find(([each, value]) => (value || '') !== (now[each] || '')) ?? [];
  return name === undefined ? undefined : new Refusal('blocked', `someone else has just changed ${name}`);
}

function setting<Value>(
  value: z.ZodType<Value, Value>,
  apply: (value: Value, settings: CommunitySettings) => CommunitySettings,
) {
  return changing('manage', z.tuple([value]), (call, given) => {
    const { settings } = call.access.view.community;
    return { settings: { ...settings, ...apply(given, settings) } };
  });
}

const without = (kinds: number[] | undefined, unwanted: number): number[] =>
  kinds?.filter((each) => each !== unwanted) ?? [];

export const COMMUNITY_METHODS = {
  /** Counts connections, events and refusals over the last three minutes. It works only over HTTP. */
  getstats: reading('manage', ({ stats }) => stats?.() ?? NO_RELAY),
  /** Shows the community's hosts, mode, settings, limits and ceilings. */
  getsettings: reading('manage', ({ access: { view } }): ShownSettings => {
    const { community, limits, ceilings } = view;
    const { hosts, mode } = community;
    const shown = Object.entries(community.settings).filter(([name]) => name in plainSettings.shape);
    return { hosts, mode, ...Object.fromEntries(shown), limits, ceilings };
  }),
  /**
   * Changes the settings that it names, and refuses if any value in `expected` is no longer the stored one.
   * @params changes expected
   * @who Admins, and owners to change `mode`
   */
  changesettings: method(
    z.tuple([settingsChange, settingsChange.optional()]),
    (call, { mode, limits = {}, ...rest }, expected = {}) =>
      change(call, mode ? 'own' : 'manage', () => {
        const { view } = call.access;
        const { settings, mode: before } = view.community;
        const refusal =
          checkUnchanged(view, expected) ??
          LIMIT_NAMES.map((name) => limits[name] && checkLimit(call, name, limits[name])).find(Boolean);
        if (refusal) return refusal;
        const all = Object.entries({ ...settings, ...rest, limits: { ...settings.limits, ...limits } });
        return {
          settings: Object.fromEntries(all.filter(([, value]) => value !== '')),
          mode: mode === before ? undefined : mode,
          // Opening a community must not hand its private channels back to a guest whose time ran out.
          grants: mode && mode !== before && before === 'members' ? removeLapsed(view) : [],
        };
      }),
  ),
  /** Sets the community's name, or clears it with an empty text. @params name */
  changerelayname: setting(text, (name) => ({ name: name || undefined })),
  /** Sets the community's description, or clears it with an empty text. @params description */
  changerelaydescription: setting(z.string().max(10_000), (description) => ({ description: description || undefined })),
  /** Sets the URL of the community's icon, or clears it with an empty text. @params url */
  changerelayicon: setting(text, (icon) => ({ icon: icon || undefined })),
  /** Takes back a `disallowkind`, or else adds the kind to a list outside of which all are refused. @params kind */
  allowkind: setting(kind, (allowed, { allowedKinds, disallowedKinds }) =>
    // Taking back a refusal must not turn into a list that refuses everything else.
    disallowedKinds?.includes(allowed) && !allowedKinds?.length
      ? { disallowedKinds: without(disallowedKinds, allowed) }
      : {
          allowedKinds: [...without(allowedKinds, allowed), allowed],
          disallowedKinds: without(disallowedKinds, allowed),
        },
  ),
  /** Refuses events of a kind. @params kind */
  disallowkind: setting(kind, (refused, { allowedKinds, disallowedKinds }) => ({
    allowedKinds: without(allowedKinds, refused),
    disallowedKinds: [...without(disallowedKinds, refused), refused],
  })),
  /** Lists the kinds that the community is limited to, or none if it is not limited. */
  listallowedkinds: reading('moderate', ({ access: { view } }) => view.community.settings.allowedKinds ?? []),

  /** Blocks an IP address or a CIDR range. @params address reason */
  blockip: changing('manage', z.tuple([address, text.optional()]), (call, ip, why) =>
    listEntry(call.access.view, 'blocked-address', ip, why),
  ),
  /** Lifts the block of an address or a range. @params address reason */
  unblockip: changing('manage', z.tuple([address, text.optional()]), ({ access: { view } }, ip) => {
    // A stored IPv6 address stands for its /64 too.
    const bare = ip.endsWith('/64')
      ? [...view.marks['blocked-address'].keys()].filter((key) => /:[^/]*$/.test(key))
      : [];
    const keys = [ip, ...bare.filter((key) => rangeName(key) === ip)];
    return { marks: keys.map((key) => ({ type: 'blocked-address', key, detail: null })) };
  }),
  /** Lists the blocked addresses and ranges. */
  listblockedips: reading('manage', ({ access: { view } }) =>
    [...view.marks['blocked-address']].map(([ip, why]) => ({ ip, reason: why })),
  ),
};
