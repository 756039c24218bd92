import { afterAll, beforeAll } from 'vitest';
import { HOME, type Service, startService } from '../hosting/service.ts';
import { launchBrowser, type TestBrowser } from '../support/browser.ts';
import { freePort } from '../support/postgres.ts';

/** A hosting service and a browser for one file's tests. Their fields are there once the tests run. */
export function hostingStage() {
  const [service, browser] = [{} as Service, {} as TestBrowser];
  beforeAll(async () => {
    const port = await freePort();
    const [started, launched] = await Promise.all([
      startService({ MERIDIAN_PORT: String(port) }, `http://${HOME}:${port}`),
      launchBrowser(),
    ]);
    Object.assign(service, started);
    Object.assign(browser, launched);
  });
  afterAll(() => Promise.all([browser.close(), service.stop()]));
  return { service, browser, originOf: (host: string) => `http://${host}:${service.deployment.relay.port}` };
}
