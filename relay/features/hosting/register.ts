import { z } from 'zod';
import { type Community, MODES } from '../../../schema/community.ts';
import { checkAllowed, type VerifiedIdentity } from '../../../schema/hosting/allow.ts';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { key, text } from '../../core/management/params.ts';
import { createCommunity } from '../../core/tenants/create.ts';
import { ceilingsSchema, type Hosting, mergeCeilings } from './hosting.ts';
import { finishSignIn, issueTicket, readTicket, type returnSchema, type SignInEndpoint } from './oidc.ts';

const SESSION_SECONDS = 3600;

/** Names that would pass for the operator's own, or that mail and browsers look up by themselves. */
const RESERVED =
  `abuse account accounts admin administrator api app assets auth autoconfig autodiscover billing blog cdn
  console dashboard docs ftp help hosting hostmaster imap isatap localhost login mail meridian mta-sts noc ns1 ns2 official
  operator pop postmaster register relay root security signin signup smtp sso static status support webmail webmaster
  wpad www`.split(/\s+/);

// Two hyphens would let in punycode, whose letters can look like those of a reserved name.
const name = z
  .string()
  .trim()
  .toLowerCase()
  .regex(
    /^(?=.{3,40}$)[a-z0-9]+(-[a-z0-9]+)*$/,
    '3 to 40 letters and digits are needed, with single hyphens between them',
  );

export const host = z
  .string()
  .trim()
  .transform(hostOfAddress)
  .pipe(z.string('a host name is needed, such as relay.example.com'));

const details = { mode: z.enum(MODES).default('members'), title: text.optional() };

export const registrationSchema = z.strictObject({ name, session: z.string('sign in first'), ...details });

/** An operator is bound by no list, and may give a whole host. */
export const createSchema = z
  .strictObject({
    name: name.optional(),
    host: host.optional(),
    owner: key,
    ceilings: ceilingsSchema.default({}),
    ...details,
  })
  .refine((given) => !given.name !== !given.host, 'either name or host is needed');

export function registrationEndpoint({ settings: { client, origin }, secret }: Hosting): SignInEndpoint {
  if (!client) throw new Refusal('unsupported', 'this deployment takes no registrations');
  return { client, through: 'direct', origin, name: 'hosting', secret };
}

function allowed({ settings }: Hosting, person: VerifiedIdentity | Refusal): VerifiedIdentity {
  const refusal = person instanceof Refusal ? person : checkAllowed(person, settings.allow);
  if (refusal) throw refusal;
  return person as VerifiedIdentity;
}

export type Session = Awaited<ReturnType<typeof openSession>>;

export async function openSession(hosting: Hosting, returned: z.output<typeof returnSchema>) {
  const person = allowed(hosting, await finishSignIn(registrationEndpoint(hosting), returned));
  const session = issueTicket(hosting.secret, 'session', SESSION_SECONDS, person);
  return { session, email: person.email, expires: Date.now() + SESSION_SECONDS * 1000 };
}

export function personOf(hosting: Hosting, session: string): VerifiedIdentity {
  registrationEndpoint(hosting);
  const person = readTicket<VerifiedIdentity>(hosting.secret, 'session', session);
  return allowed(hosting, person ?? new Refusal('auth-required', 'your sign-in has expired; sign in again'));
}

/** Counts the community that `make` returns against the person's quota, in place of anyone else's. */
export async function charge(
  hosting: Hosting,
  person: VerifiedIdentity,
  make: () => Promise<Community>,
): Promise<Community> {
  const { quota } = hosting.settings;
  const community = await hosting.registry.charge(person, quota, make);
  if (community) return community;
  throw new Refusal(
    'restricted',
    `your account is at its quota of ${quota}; a closed community counts until it is erased`,
  );
}

export async function create(hosting: Hosting, given: z.output<typeof createSchema>): Promise<Community> {
  const { pod, settings, secret } = hosting;
  const { mode, owner, title, host = `${given.name}.${settings.domain}` } = given;
  const [taken] = await pod.store.directory.find([host]);
  if (taken) throw new Refusal('duplicate', `the address ${host} is taken`);
  const ceilings = mergeCeilings(hosting, { storedMb: settings.storedMb }, given.ceilings);
  const chosen = { name: title || undefined, ceilings };
  return createCommunity(pod.store.directory, secret, { hosts: [host], mode, owner, settings: chosen });
}

export function register(
  hosting: Hosting,
  owner: string,
  given: z.output<typeof registrationSchema>,
): Promise<Community> {
  const { reserved, domain, host } = hosting.settings;
  const person = personOf(hosting, given.session);
  if ([...RESERVED, ...reserved].includes(given.name) || `${given.name}.${domain}` === host)
    throw new Refusal('restricted', `the name ${given.name} is reserved`);
  return charge(hosting, person, () => create(hosting, { ...given, owner, ceilings: {} }));
}
