import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Deployment, deploy } from '../support/deployment.ts';
import { newKey } from '../support/keys.ts';

let deployment: Deployment;
let base: string;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  await deployment.meridian(['community', 'create', 'localhost', '--owner', newKey().pubkey]);
  base = `http://localhost:${deployment.relay.port}`;
});
afterAll(() => deployment.stop());

test('a browser gets the page under a strict policy, and its files compressed and for good', async () => {
  const page = await fetch(base, { headers: { accept: 'text/html' } });
  const policy = page.headers.get('content-security-policy');
  expect(policy).toContain("default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';");
  expect(page.headers.get('cache-control')).toBe('no-cache');
  const paths = [...(await page.text()).matchAll(/(?:href|src)="([^"]*\.(?:js|css|svg))"/g)].map(([, path]) => path);
  expect(paths).toEqual(Array(3).fill(expect.stringMatching(/^\/console\/\w+-\w{8}\.(js|css|svg)$/)));

  for (const path of paths) {
    const texts = new Set();
    for (const [accepted, used] of [
      ['gzip, br', 'br'],
      ['gzip, br;q=0', 'gzip'],
      ['identity', null],
    ] as const) {
      const file = await fetch(base + path, { headers: { 'accept-encoding': accepted } });
      expect(file.headers.get('content-encoding')).toBe(used);
      expect(file.headers.get('cache-control')).toContain('immutable');
      texts.add(await file.text());
    }
    expect(texts.size).toBe(1);
  }
});

test('other clients, other names and other hosts do not get it', async () => {
  expect(await (await fetch(base)).text()).toContain('This is a Nostr relay');
  for (const name of ['index.html', 'main-00000000.js', '..%2Fassets.js'])
    expect((await fetch(`${base}/console/${name}`)).status).toBe(404);
  const unknown = await fetch(base.replace('localhost', '127.0.0.1'), { headers: { accept: 'text/html' } });
  expect(unknown.status).toBe(404);
});
