import type { Blobs, Bucket } from '../../../schema/blobs.ts';
import { type NostrEvent, nowSeconds, tagValues } from '../../../schema/event.ts';
import type { Outgoing } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type BlossomVerb, checkBlossomToken } from '../../core/access/credentials.ts';
import { Caller } from '../../core/http/caller.ts';
import type { RouteContext } from '../../core/http/slots.ts';
import { readInTurn } from '../../core/query/requester.ts';

/** A refusal for which Blossom has a status of its own. */
export class BlossomRefusal extends Refusal {
  readonly status: number;

  constructor(status: number, cause: string, prefix: Refusal['prefix'] = 'invalid') {
    super(prefix, cause);
    this.status = status;
  }
}

export const NO_SUCH_BLOB = new BlossomRefusal(404, 'there is no such blob');
const NEEDS_TOKEN = new Refusal('auth-required', 'this needs a Blossom token, of kind 24242');

/** A statement of its own costs Postgres about as much as this many index entries. */
const LOOK_UP_COST = 2000;
const UNSCOPED_SECONDS = 3600;
const OLD_TOKEN = new Refusal('auth-required', 'a token with no server tag lasts an hour from its created_at');

/** Any server that a token was shown to could use it here, unless it names its server or its blobs. */
function endOf(token: NostrEvent, verb: BlossomVerb): number {
  const named = (name: string): boolean => tagValues(token, name).length > 0;
  const scoped = named('server') || (verb !== 'list' && named('x'));
  return scoped ? Number.POSITIVE_INFINITY : token.created_at + UNSCOPED_SECONDS;
}

export interface BlossomServices {
  readonly blobs: Blobs;
  /** Fetches what is mirrored. */
  readonly outgoing: Outgoing;
  /** Seals short links. */
  readonly secret: Buffer;
}

/** One Blossom request. */
export class BlossomRequest extends Caller {
  readonly query: URLSearchParams;
  readonly bucket: Bucket;
  readonly services: BlossomServices;
  token: NostrEvent | undefined;
  /** When its token stops standing for its key, whatever its expiration. It then opens only what is public. */
  tokenEnd = Number.POSITIVE_INFINITY;

  constructor(c: RouteContext, services: BlossomServices) {
    super(c);
    this.query = new URL(c.req.url).searchParams;
    this.bucket = services.blobs.of(this.tenant.view.community);
    this.services = services;
  }

  /** A read of the media tables, in the caller's turn. A page of images, or a flood, asks for hundreds at once. */
  async lookUp<T>(read: () => Promise<T>): Promise<T> {
    return readInTurn(this, LOOK_UP_COST, read);
  }

  /** Takes the request's token, if it has one. */
  async identify(verb: BlossomVerb): Promise<Refusal | undefined> {
    const header = this.header('authorization');
    if (header === undefined) return undefined;
    const token = await this.readToken(header, (event) => checkBlossomToken(event, verb, this.tenant.view.community));
    if (token instanceof Refusal) return token;
    this.token = token;
    this.tokenEnd = endOf(token, verb);
    if (this.tokenEnd <= nowSeconds()) return undefined;
    this.actAs(token.pubkey);
    return this.spend('requests');
  }

  /** The key of a token that must be there. */
  async signer(verb: BlossomVerb): Promise<string | Refusal> {
    return (await this.identify(verb)) ?? this.key ?? this.needsToken;
  }

  /** The answer to a request that needs a key and has none. */
  get needsToken(): Refusal {
    return this.token ? OLD_TOKEN : NEEDS_TOKEN;
  }

  /** The blobs that its token is for. */
  get hashes(): string[] {
    return this.token ? tagValues(this.token, 'x').map((hash) => hash.toLowerCase()) : [];
  }

  get declaredHash(): string | undefined {
    return this.header('x-sha-256')?.toLowerCase();
  }

  checkCovers(sha256: string): Refusal | undefined {
    return this.hashes.includes(sha256)
      ? undefined
      : new Refusal('auth-required', `the token needs an x tag of ${sha256}`);
  }
}
