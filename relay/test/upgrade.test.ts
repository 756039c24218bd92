import { expect, onTestFinished, test } from 'vitest';
import { deploy, TRANSPORTS } from './support/deployment.ts';

test.each(TRANSPORTS)('on %s, a new connection stays open, whatever freed memory holds', async (transport) => {
  // glibc then fills all that is freed with the byte that uWebSockets.js reads as "Connection: close".
  const d = await deploy({
    MERIDIAN_TRANSPORT: transport,
    GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.perturb=16',
  });
  onTestFinished(() => d.stop());
  const { connect } = await d.community();
  for (const client of await Promise.all([connect(), connect(), connect()])) expect(await client.query({})).toEqual([]);
  expect(d.relay.output()).not.toContain('corked');
});
