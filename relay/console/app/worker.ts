// The service worker. It shows what a push announces, and stands in for the page while the relay cannot be reached.

declare const self: ServiceWorkerGlobalScope;
const INBOX = '/#/inbox';
const AWAY = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width"><title>No connection</title>
<main style="font:1rem/1.5 system-ui;max-width:28rem;margin:30vh auto 0;padding:1rem"><h1>No connection</h1>
<p>The relay cannot be reached. Your drafts and unsent messages are kept, and this page tries again by itself.</p></main>
<script>setInterval(() => fetch('/info').then(() => location.reload(), () => {}), 3000)</script>`;

/** A push carries nothing of its message, and the worker has no key with which to read it. */
async function announce(): Promise<void> {
  if ((await self.clients.matchAll({ type: 'window' })).some(({ focused }) => focused)) return;
  const options = { body: 'You have a new mention, reply or direct message.', tag: 'inbox', renotify: true };
  await self.registration.showNotification(location.hostname, options);
}

async function openInbox(): Promise<unknown> {
  const [tab] = await self.clients.matchAll({ type: 'window' });
  return tab ? (await tab.focus()).navigate(INBOX) : self.clients.openWindow(INBOX);
}

self.addEventListener('install', () => void self.skipWaiting());
self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()));
self.addEventListener('push', (event) => event.waitUntil(announce()));
self.addEventListener('notificationclick', (event) => {
  event.notification.close();
  event.waitUntil(openInbox());
});
self.addEventListener('fetch', (event) => {
  const { request } = event;
  if (request.mode !== 'navigate' || new URL(request.url).pathname !== '/') return;
  const away = (): Response => new Response(AWAY, { status: 503, headers: { 'content-type': 'text/html' } });
  event.respondWith(fetch(request).catch(away));
});

export {};
