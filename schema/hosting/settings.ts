import { isIP } from 'node:net';
import { z } from 'zod';
import { EXIT, Failure } from '../failure.ts';
import { hostOfAddress, hostOfUrl } from '../hosts.ts';
import { readPubkey } from '../keys.ts';
import { allowList, issuerUrl } from './allow.ts';

/** The relay as an issuer knows it. */
export interface OidcClient {
  readonly issuer: string;
  readonly clientId: string;
  readonly secret?: string;
}

const list = z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean));
const count = z.string().regex(/^\d+$/).transform(Number);
const dnsServer = z.string().refine((server) => isIP(server.replace(/^\[(.+)\]:\d+$|^([\d.]+):\d+$/, '$1$2')) > 0);

export const HOSTING_VARIABLES = {
  /** The hosting host, which serves the registration page and the API. It may also be a community's. @default off */
  MERIDIAN_HOSTING_URL: z
    .url({ protocol: /^https?$/ })
    .refine((url) => URL.parse(url)?.pathname === '/' && hostOfUrl(url))
    .optional()
    .describe('a URL without a path, such as https://example.com'),
  /** The domain under which names are claimed. @default the hosting host */
  MERIDIAN_HOSTING_DOMAIN: z.string().transform(hostOfAddress).pipe(z.string()).optional().describe('a domain name'),
  /** The keys that may do everything in the hosting API. */
  MERIDIAN_HOSTING_OPERATORS: list
    .pipe(z.array(z.string().transform(readPubkey).pipe(z.string())))
    .optional()
    .describe('public keys, in hex or as npubs, with commas between them'),
  /**
   * Who may register, by an address that the issuer has [verified](hosting.md#addresses). A domain does not cover its
   * subdomains. An issuer requires this setting.
   */
  MERIDIAN_HOSTING_ALLOW: list
    .pipe(allowList)
    .optional()
    .describe('email addresses and domains such as @example.com, with commas between them, or * for anyone'),
  /** How many communities one account, which is the issuer's `sub`, may have. */
  MERIDIAN_HOSTING_QUOTA: count.pipe(z.int().max(1000)).default(3).describe('a whole number from 0 to 1000'),
  /** Names that nobody may claim, besides built-in ones such as `www`, with commas between them. */
  MERIDIAN_HOSTING_RESERVED: list.default([]),
  /** A new community's [storage ceiling](hosting.md#usage-and-ceilings). */
  MERIDIAN_HOSTING_STORED_MB: count
    .pipe(z.int().min(1).max(1e9))
    .default(1024)
    .describe('a whole number from 1 to 1000000000'),
  /** The name servers that are asked for proofs of domains. @default the system's */
  MERIDIAN_HOSTING_DNS: list
    .pipe(z.array(dnsServer).min(1))
    .optional()
    .describe('IP addresses, each perhaps with a port, with commas between them'),
  /**
   * The OpenID Connect issuer at which people sign in to register. It may be `http://` on loopback. Without one, only
   * operators create communities.
   */
  MERIDIAN_OIDC_ISSUER: issuerUrl.optional().describe("the issuer's https:// URL"),
  /** The relay's client id at the issuer. An issuer requires this setting. */
  MERIDIAN_OIDC_CLIENT_ID: z.string().trim().optional(),
  /**
   * The client's secret, which a public client does not have. It is sent by `client_secret_post` if the issuer lists
   * that, and otherwise by Basic.
   */
  MERIDIAN_OIDC_CLIENT_SECRET: z.string().trim().optional(),
};

type Given = z.output<z.ZodObject<typeof HOSTING_VARIABLES>>;

/** Each variable with those that it is no use without. */
const NEEDS: Partial<Record<keyof Given, (keyof Given)[]>> = {
  MERIDIAN_HOSTING_DOMAIN: ['MERIDIAN_HOSTING_URL'],
  MERIDIAN_HOSTING_OPERATORS: ['MERIDIAN_HOSTING_URL'],
  MERIDIAN_HOSTING_ALLOW: ['MERIDIAN_OIDC_ISSUER'],
  MERIDIAN_OIDC_CLIENT_ID: ['MERIDIAN_OIDC_ISSUER'],
  MERIDIAN_OIDC_ISSUER: ['MERIDIAN_HOSTING_URL', 'MERIDIAN_OIDC_CLIENT_ID', 'MERIDIAN_HOSTING_ALLOW'],
};

export function hostingSettings(given: Given) {
  for (const [name, others] of Object.entries(NEEDS)) {
    const missing = given[name as keyof Given] && others.find((other) => !given[other]);
    if (missing) throw new Failure(EXIT.config, `${missing} must be set with ${name}.`);
  }
  const { MERIDIAN_HOSTING_URL: url, MERIDIAN_OIDC_ISSUER: issuer, MERIDIAN_OIDC_CLIENT_ID: clientId } = given;
  if (!url) return undefined;
  const host = hostOfUrl(url) as string;
  const domain = given.MERIDIAN_HOSTING_DOMAIN ?? host;
  if (isIP(domain.replace(/[[\]]/g, '')))
    throw new Failure(
      EXIT.config,
      'MERIDIAN_HOSTING_DOMAIN must be a domain name, since an address has none under it.',
    );
  return {
    /** Where the registration page and the API are: a scheme, a host and perhaps a port. */
    origin: new URL(url).origin,
    host,
    /** Names are claimed under it. */
    domain,
    operators: given.MERIDIAN_HOSTING_OPERATORS ?? [],
    /** Without it, only operators create communities. */
    client: issuer && clientId ? { issuer, clientId, secret: given.MERIDIAN_OIDC_CLIENT_SECRET } : undefined,
    allow: given.MERIDIAN_HOSTING_ALLOW ?? [],
    quota: given.MERIDIAN_HOSTING_QUOTA,
    reserved: given.MERIDIAN_HOSTING_RESERVED.map((name) => name.toLowerCase()),
    storedMb: given.MERIDIAN_HOSTING_STORED_MB,
    dnsServers: given.MERIDIAN_HOSTING_DNS,
  };
}
