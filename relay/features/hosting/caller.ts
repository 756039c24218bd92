import { hasTag } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { hostOfUrl } from '../../../schema/hosts.ts';
import { readJson } from '../../../schema/json.ts';
import { WINDOW_MS } from '../../../schema/limits.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { networkOf } from '../../core/access/client-name.ts';
import { asUnauthorized, checkToken, readAuthorization, spentUntil } from '../../core/access/credentials.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { readBody } from '../../core/http/body.ts';
import type { RouteContext } from '../../core/http/slots.ts';
import { SUSPECTS, verifyQueueOf } from '../../core/ingest/verify-queue.ts';
import type { Hosting } from './hosting.ts';

const MOST_BODY_BYTES = 64 * 1024;
/** For one address in a window. A call that an operator's key signed is given back. */
const MOST_CALLS = 100;

/** The client of one call to the hosting API. */
export type HostingCaller = Awaited<ReturnType<typeof readCaller>>;

/** NIP-98. The token must cover the body, and works once. */
async function authenticate(hosting: Hosting, header: string, url: URL, method: string, body: Buffer): Promise<string> {
  const { pod, registry } = hosting;
  const token = readAuthorization(header);
  if (token instanceof Refusal) throw token;
  const refusal =
    checkToken(token, { url, method, body }, { hosts: [hostOfUrl(url.href) as string] }) ??
    (body.length > 0 && !hasTag(token, 'payload') ? invalid('the token needs a payload tag') : undefined) ??
    (await verifyQueueOf(pod).verify(SUSPECTS, token));
  if (refusal) throw asUnauthorized(refusal);
  if (await registry.spendToken(token.sig, spentUntil(token))) return token.pubkey;
  throw new Refusal('auth-required', 'this token was already used');
}

export async function readCaller(hosting: Hosting, call: RouteContext) {
  const { origin, tenant } = call.var;
  const request = call.req.raw;
  const { pod, settings } = hosting;
  const now = Date.now();
  const left = Math.ceil(((pod.windows.at(now) + 1) * WINDOW_MS - now) / 1000);
  const counter = pod.windows.counter(`hosting:rate:${networkOf(origin.address)}`);
  if (pod.settings.rateLimits && counter.requests >= MOST_CALLS)
    throw new Refusal('rate-limited', `too many calls from this address; retry in ${left} s`);
  counter.requests++;
  const body = await readBody(request, MOST_BODY_BYTES, call.var.holder);
  if (!body) throw invalid(`a body may be ${MOST_BODY_BYTES} bytes long`);
  const header = request.headers.get('authorization');
  const url = new URL((tenant ? origin.base : settings.origin) + call.env.head.target);
  const key = header === null ? undefined : await authenticate(hosting, header, url, request.method, body);
  // Only at the hosting host, since the owner of any other could have an operator sign for it unawares.
  const operator = !tenant && settings.operators.includes(key ?? '');
  if (operator) counter.requests--;
  const input = body.length === 0 ? {} : readJson(body);
  if (input instanceof Refusal) throw input;
  return { key, operator, input };
}

/** The signer's key, or `OPERATOR` for one of the operator's. */
export function actorOf({ key, operator }: HostingCaller): string {
  if (key === undefined) throw NOT_AUTHENTICATED;
  return operator ? OPERATOR : key;
}
