import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { LRUCache } from 'lru-cache';
import type { ClientAuth, Configuration, CustomFetch } from 'openid-client';
import { z } from 'zod';
import { isRecord, type Unchecked } from '../../../schema/event.ts';
import type { VerifiedIdentity } from '../../../schema/hosting/allow.ts';
import type { OidcClient } from '../../../schema/hosting/settings.ts';
import { type Outgoing, OutgoingError } from '../../../schema/outgoing.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { seal, tryUnseal } from '../../runtime/seal.ts';
import { GOOGLE, verifiedEmail } from './claims.ts';

/** An issuer at which people sign in, and the way back from it. */
export interface SignInEndpoint {
  readonly client: OidcClient;
  /** The only way to an issuer that an owner named. The operator's own may be on a private network. */
  readonly through: Outgoing | 'direct';
  /** The origin that the browser is to come back to. */
  readonly origin: string;
  /** Tells this endpoint's tickets from another's. */
  readonly name: string;
  readonly secret: Buffer;
}

interface Pending {
  readonly expectedState: string;
  readonly expectedNonce: string;
  readonly pkceCodeVerifier: string;
}

export const CALLBACK_PATH = '/oidc/callback';

/** The ticket from the start, and the query that the issuer sent the browser back with. */
interface SignInOptions {
  /** Has the issuer ask which account to use. */
  readonly choose?: boolean;
}

export const returnSchema = z.object({ ticket: z.string(), query: z.string().max(16_384) });

const TIMEOUT_SECONDS = 10;
const MOST_BYTES = 256 * 1024;
const TICKET_SECONDS = 900;

const library = () => import('openid-client');
const configurations = new LRUCache<string, Configuration>({ max: 100, ttl: 300_000 });

/** State that the client holds for the relay, so that any pod can go on from it. The client can neither read nor change it. */
export function issueTicket(secret: Buffer, purpose: string, seconds: number, value: object): string {
  const text = JSON.stringify({ value, expires: Date.now() + seconds * 1000 });
  return seal(secret, Buffer.from(text), purpose).toString('base64url');
}

/** Nothing if it has expired, or was not issued for this purpose. */
export function readTicket<Value>(secret: Buffer, purpose: string, ticket: string): Value | undefined {
  const text = tryUnseal(secret, Buffer.from(ticket, 'base64url'), purpose)?.toString();
  const { value, expires } = JSON.parse(text ?? '{}');
  return expires > Date.now() ? value : undefined;
}

function fetchThrough(outgoing: Outgoing): CustomFetch {
  return async (url, { method, headers, body, signal }) => {
    const bounds = { timeoutMs: TIMEOUT_SECONDS * 1000, maxBytes: MOST_BYTES };
    const answer = await outgoing.request({ url, method, headers, body: body?.toString(), signal, ...bounds });
    const bytes = await buffer(answer.body);
    return new Response(bytes.length > 0 ? bytes : null, {
      status: answer.status,
      headers: Object.entries(answer.headers).map(([name, value]) => [name, String(value)]),
    });
  };
}

async function discover({ client, through }: Pick<SignInEndpoint, 'client' | 'through'>): Promise<Configuration> {
  const key = JSON.stringify([client, through === 'direct']);
  const known = configurations.get(key);
  if (known) return known;
  const oidc = await library();
  const { issuer, clientId, secret } = client;
  const authenticate: ClientAuth = (server, ...rest) => {
    const posts = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (secret ? (posts ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(secret) : oidc.None())(server, ...rest);
  };
  const configuration = await oidc.discovery(new URL(issuer), clientId, undefined, authenticate, {
    timeout: TIMEOUT_SECONDS,
    // Only an issuer on loopback can have such a URL.
    execute: issuer.startsWith('http:') ? [oidc.allowInsecureRequests] : [],
    [oidc.customFetch]: through === 'direct' ? undefined : fetchThrough(through),
  });
  configurations.set(key, configuration);
  return configuration;
}

/** Of the issuer's answer it quotes only the OAuth error code. */
function explain(thrown: unknown): Refusal {
  const { error, message, cause } = thrown as Error & { error?: unknown };
  if (typeof error === 'string') return new Refusal('restricted', `the issuer answered ${error.slice(0, 60)}`);
  if (cause instanceof OutgoingError)
    return new Refusal(cause.temporary ? 'error' : 'invalid', `the issuer cannot be reached: ${cause.message}`);
  if (/fetch failed|timed out/.test(message)) return new Refusal('error', 'the issuer cannot be reached; try again');
  return invalid(`the issuer's answer cannot be used: ${cause instanceof Error ? cause.message : message}`);
}

export function checkIssuer(endpoint: Pick<SignInEndpoint, 'client' | 'through'>): Promise<Refusal | undefined> {
  return discover(endpoint).then(() => undefined, explain);
}

/** Makes the issuer ask who is there, whoever is signed in at it. Google has only the first, and does not list it. */
function promptToChoose(configuration: Configuration): string {
  const { issuer, prompt_values_supported: prompts } = configuration.serverMetadata();
  const selects = issuer === GOOGLE || (Array.isArray(prompts) && prompts.includes('select_account'));
  return selects ? 'select_account' : 'login';
}

/**
 * Where to send the browser, and a ticket for it to keep. The code that comes back is worthless without the ticket, so
 * nobody gains by luring another person through a sign-in that they began.
 */
export async function beginSignIn(
  endpoint: SignInEndpoint,
  input: unknown,
): Promise<{ url: string; ticket: string } | Refusal> {
  const { choose }: Unchecked<SignInOptions> = isRecord(input) ? input : {};
  const oidc = await library();
  const pending: Pending = {
    expectedState: oidc.randomState(),
    expectedNonce: oidc.randomNonce(),
    pkceCodeVerifier: oidc.randomPKCECodeVerifier(),
  };
  try {
    const configuration = await discover(endpoint);
    const url = oidc.buildAuthorizationUrl(configuration, {
      ...(choose === true && { prompt: promptToChoose(configuration) }),
      redirect_uri: endpoint.origin + CALLBACK_PATH,
      scope: 'openid email',
      state: pending.expectedState,
      nonce: pending.expectedNonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(pending.pkceCodeVerifier),
      code_challenge_method: 'S256',
    });
    return { url: url.href, ticket: issueTicket(endpoint.secret, purposeOf(endpoint), TICKET_SECONDS, pending) };
  } catch (error) {
    return explain(error);
  }
}

/** Hands the issuer's answer to the console at `page`, which holds the ticket. */
export function callbackResponse(url: string, page = '/'): Response {
  const headers = { location: `${page}#/oidc${new URL(url).search}`, 'cache-control': 'no-store' };
  return new Response(null, { status: 303, headers });
}

const purposeOf = ({ name, client }: SignInEndpoint): string => `sign-in ${name} ${client.issuer}`;

export async function finishSignIn(
  endpoint: SignInEndpoint,
  { ticket, query }: z.output<typeof returnSchema>,
): Promise<VerifiedIdentity | Refusal> {
  const pending = readTicket<Pending>(endpoint.secret, purposeOf(endpoint), ticket);
  if (!pending) return invalid('this sign-in has expired; start again');
  const oidc = await library();
  try {
    const configuration = await discover(endpoint);
    const returned = Object.assign(new URL(endpoint.origin + CALLBACK_PATH), { search: query });
    const tokens = await oidc.authorizationCodeGrant(configuration, returned, pending);
    const claims = tokens.claims() as NonNullable<ReturnType<typeof tokens.claims>>;
    const told = claims.email || !configuration.serverMetadata().userinfo_endpoint;
    const profile = told ? claims : await oidc.fetchUserInfo(configuration, tokens.access_token, claims.sub);
    const account = hash('sha256', JSON.stringify([claims.iss, claims.sub]));
    return { account, email: verifiedEmail(claims.iss, profile) };
  } catch (error) {
    return explain(error);
  }
}
