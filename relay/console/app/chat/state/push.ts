// Notifications through Web Push: this device's subscription, and the lease that tells the relay of it.
import { base64urlnopad } from '@scure/base';
import { Kind, TIMELINE_KINDS } from '../../../../../schema/kinds.ts';
import { randomHex } from '../../../../client/http.ts';
import { cipherOf } from '../../../../client/signers.ts';
import { information } from '../../client/community.ts';
import { client } from '../../client/http.ts';
import { me } from '../../client/session.ts';
import { KeptMap } from './kept.ts';

interface Lease {
  readonly name: string;
  readonly endpoint: string;
  readonly date: number;
}

interface Offer {
  readonly pubkey: string;
  readonly key_id: string;
  readonly vapid_public_key: string;
}

const DAY = 86_400;
const LEASE_SECONDS = 29 * DAY;
const RENEW_SECONDS = 7 * DAY;
const DEVICE = 'device';

const leases = new KeptMap<Lease>('push');
/** A page that is not on HTTPS has no service worker. */
const worker = 'serviceWorker' in navigator ? navigator.serviceWorker : undefined;
worker?.register('/console/worker.js', { scope: '/' }).catch(() => undefined);

const offer = (): Offer | undefined => (information.value as { push?: Offer } | undefined)?.push;

export const canPush = (): boolean => !!worker && 'PushManager' in window && !!offer();
export const isPushing = (): boolean => leases.all.has(DEVICE);

const pushManager = async (): Promise<PushManager> => (await (worker as ServiceWorkerContainer).ready).pushManager;

/** The generation is the date, so it rises even if this browser has forgotten the last. */
async function publishLease(name: string, terms: object): Promise<number> {
  const { pubkey, key_id } = offer() as Offer;
  const date = Math.max(client.now(), (leases.peek(DEVICE)?.date ?? 0) + 1);
  const lease = JSON.stringify({ v: 1, origin: client.address, generation: date, ...terms });
  const tags = [
    ['d', name],
    ['expiration', `${date + LEASE_SECONDS}`],
    ['exec', key_id],
  ];
  const content = await cipherOf(client.requireSigner()).encrypt(pubkey, lease);
  await client.publish({ kind: Kind.pushLease, tags, content, created_at: date });
  return date;
}

/** Mentions, replies and direct messages all name their readers in `p`. A workflow's post names its owner there. */
export async function startPush(): Promise<void> {
  if ((await Notification.requestPermission()) !== 'granted')
    throw new Error('This browser blocks notifications from this site. Allow them in its settings for the site.');
  const applicationServerKey = Uint8Array.from(base64urlnopad.decode((offer() as Offer).vapid_public_key));
  const subscription = await (await pushManager()).subscribe({ userVisibleOnly: true, applicationServerKey });
  const { endpoint = '', keys } = subscription.toJSON();
  const filter = { kinds: [...TIMELINE_KINDS], '#p': [me.peek()] };
  const ignore = [{ kinds: [Kind.message], authors: [information.peek()?.self] }];
  const name = leases.peek(DEVICE)?.name ?? randomHex(8);
  const subscriptions = [{ filter, class: 'time_sensitive', ignore }];
  const date = await publishLease(name, { active: true, transport: 'webpush', endpoint, keys, subscriptions });
  leases.set(DEVICE, { name, endpoint, date });
}

async function unsubscribe(): Promise<void> {
  await (await (await pushManager()).getSubscription())?.unsubscribe();
}

export async function stopPush(): Promise<void> {
  await unsubscribe();
  await publishLease(leases.peek(DEVICE)?.name ?? '', { active: false });
  leases.set(DEVICE, undefined);
}

/** Renews a lease that is a week old or has lost its subscription. A key that has none must not get another's notices. */
export async function keepPush(): Promise<void> {
  if (!canPush()) return;
  const lease = leases.peek(DEVICE);
  if (!lease) return unsubscribe();
  if (Notification.permission !== 'granted') return leases.set(DEVICE, undefined);
  const current = await (await pushManager()).getSubscription();
  if (current?.endpoint !== lease.endpoint || client.now() > lease.date + RENEW_SECONDS) await startPush();
}
