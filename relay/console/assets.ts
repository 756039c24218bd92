import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { parseAccept } from 'hono/utils/accept';
import { getMimeType } from 'hono/utils/mime';
import type { Settings } from '../runtime/settings.ts';

const PAGE = 'index.html';
/** The best first. */
const ENCODINGS = [
  ['br', '.br'],
  ['gzip', '.gz'],
];

let files: Map<string, Buffer<ArrayBuffer>> | undefined;

function readBuild(): Map<string, Buffer<ArrayBuffer>> {
  const folder = dirname(createRequire(import.meta.url).resolve(`#console/${PAGE}`));
  return new Map(readdirSync(folder).map((each) => [each, readFileSync(join(folder, each))]));
}

function fileNamed(name: string): Buffer<ArrayBuffer> | undefined {
  files ??= readBuild();
  return files.get(name);
}

function send(request: Request, name: string, more: Record<string, string>): Response {
  const accepted = parseAccept(request.headers.get('accept-encoding') ?? '').filter(({ q }) => q > 0);
  const [encoding, suffix = ''] = ENCODINGS.find(([each]) => accepted.some(({ type }) => type === each)) ?? [];
  const headers = {
    'content-type': getMimeType(name) as string,
    'x-content-type-options': 'nosniff',
    vary: 'Accept-Encoding',
    ...(encoding && { 'content-encoding': encoding }),
    ...more,
  };
  return new Response(fileNamed(name + suffix), { headers });
}

/** A remote signer may be behind any relay, and an image may be a redirect to the operator's object store. */
function policy({ blobs }: Settings): string {
  const store = blobs && 'bucket' in blobs && blobs.publicEndpoint ? ` ${new URL(blobs.publicEndpoint).origin}` : '';
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    `img-src 'self'${store}`,
    "manifest-src 'self'",
    "connect-src 'self' wss:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; ');
}

/** The console's one page. It is the same for every community, and holds nothing of any. */
export function pageResponse(request: Request, settings: Settings): Response {
  return send(request, PAGE, {
    'content-security-policy': policy(settings),
    'cross-origin-opener-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-cache',
    vary: 'Accept, Accept-Encoding',
  });
}

/** A file under `/console/`. One whose name holds a hash of its contents never changes. */
export function assetResponse(request: Request, name: string): Response | undefined {
  if (!/\.(js|css|svg|png)$/.test(name) || !fileNamed(name)) return undefined;
  return send(request, name, {
    'cache-control': /-[A-Z0-9]{8}\.\w+$/.test(name) ? 'public, max-age=31536000, immutable' : 'no-cache',
    ...(name === 'worker.js' && { 'service-worker-allowed': '/' }),
  });
}

/** What a phone or a desktop needs to install a community's console as an app. */
export function manifestResponse(name: string): Response {
  const icons = [192, 512].map((size) => ({
    src: `/console/icon-${size}.png`,
    sizes: `${size}x${size}`,
    purpose: 'any maskable',
  }));
  const colours = { theme_color: '#113532', background_color: '#113532' };
  const manifest = { id: '/', name, start_url: '/#/channels', scope: '/', display: 'standalone', icons, ...colours };
  return new Response(JSON.stringify(manifest), {
    headers: { 'content-type': 'application/manifest+json', 'cache-control': 'no-cache' },
  });
}
