// How the two sides of a share learn each other's keys, and of its end. Each asks only the URL that its own owner named.
import { hash, randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { LinkStore, type Share } from '../../../subsystems/links/index.ts';
import type { Plan } from '../../core/access/community-access.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { OutgoingClient } from '../../runtime/outgoing/client.ts';
import { type Greeting, readGreeting } from './greeting.ts';
import { ending, peerGrant, shareKeyOf } from './share.ts';
import { allowedFor, hostOf, isOwnHost } from './terms.ts';

type Step = Omit<Plan<undefined>, 'result'>;

/** Calls the peer's `greetshare`. There is nothing if the peer does not know the share. */
async function greet(tenant: Tenant, pod: Pod, share: Share, signal: AbortSignal): Promise<Greeting | undefined> {
  const url = share.url.replace(/^ws/, 'http');
  const body = JSON.stringify({ method: 'greetshare', params: [share.id, tenant.view.channelAt(share.channel)?.id] });
  const tags = Object.entries({ u: url, method: 'POST', nonce: randomUUID(), payload: hash('sha256', body) });
  const secretKey = shareKeyOf(pod.settings.secret as Buffer, tenant.view.community, share.id);
  const token = await pod.verifier.sign(
    { kind: Kind.httpAuth, created_at: nowSeconds(), tags, content: '' },
    secretKey,
  );
  const headers = {
    authorization: `Nostr ${Buffer.from(JSON.stringify(token)).toString('base64')}`,
    'content-type': 'application/nostr+json+rpc',
  };
  const client = new OutgoingClient(allowedFor(share, pod.settings));
  try {
    const answer = await client.request({
      url,
      method: 'POST',
      headers,
      body,
      timeoutMs: 10_000,
      maxBytes: 4096,
      signal,
    });
    const said = await buffer(answer.body);
    if (answer.status !== 200)
      throw new Failure(EXIT.tryLater, `${hostOf(share)} answered with status ${answer.status}.`);
    const greeting = readGreeting(said, share.id);
    if (greeting === 'unproved') throw new Failure(EXIT.failed, `${hostOf(share)} named a key that it does not hold.`);
    return greeting;
  } finally {
    await client.close();
  }
}

/** Ends a share, unless that has been done. */
export async function endShare(tenant: Tenant, id: string, cause: string): Promise<void> {
  await act(tenant, id, async (share) => ending(tenant, OPERATOR, share, cause), OPERATOR);
}

async function act(tenant: Tenant, id: string, plan: (share: Share) => Promise<Step>, actor: string): Promise<void> {
  const outcome = await tenant.act(actor, async () => {
    const share = (await new LinkStore(tenant).get(id)) as Share | undefined;
    return { ...(!share || share.state === 'ended' ? { idle: true } : await plan(share)), result: undefined };
  });
  if (outcome instanceof Refusal) throw new Failure(EXIT.tryLater, outcome.cause);
}

/**
 * Asks the peer how the share stands, and grants its key or ends the share accordingly. A key is granted once, in the
 * name of the owner who decided on it, and only if they still may.
 */
export async function agree(
  tenant: Tenant,
  pod: Pod,
  share: Share,
  signal: AbortSignal,
): Promise<Greeting['state'] | 'unknown'> {
  const theirs = await greet(tenant, pod, share, signal);
  if (!theirs) return 'unknown';
  const end = (cause: string): Promise<'ended'> => endShare(tenant, share.id, cause).then(() => 'ended');
  if (theirs.state === 'ended') return end(`it was ended by ${hostOf(share)}`);
  if (share.peerKey !== null) return theirs.state;
  if (theirs.side === share.side || !isOwnHost(tenant.view, `ws://${theirs.peer}`))
    return end('the offer is for another community');
  const store = new LinkStore(tenant);
  const grant = async (present: Share): Promise<Step> => {
    if (present.peerKey !== null) return { idle: true };
    const onward = present.side === 'offered' ? present.onward : theirs.onward;
    const granted = peerGrant(tenant.view, await store.shares(), { ...present, onward }, theirs.key);
    if (granted instanceof Refusal) return ending(tenant, OPERATOR, present, granted.cause);
    return { grants: [granted], along: (sql) => [store.agree(sql, share.id, theirs.key, onward)] };
  };
  await act(tenant, share.id, grant, share.author);
  return theirs.state;
}
