import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { SOON } from '../streams/support.ts';
import { useDeployment } from '../support/acceptance.ts';
import { withPatchedBuild } from '../support/patched.ts';
import { startRelay } from '../support/relay-process.ts';
import { connectStreams } from '../support/streams.ts';
import { type Asker, type Planted, plant } from './plant.ts';

const deployment = useDeployment('auto', { MERIDIAN_AUDIT_SECONDS: '0' });

/** The insider writes canaries in each private channel. Everyone reads there before and after, and tries to write. */
async function sweepStreams({ community, canaries, insider, outsiders, known }: Planted, port: number) {
  const [hidden, direct] = known.channels;
  const channels = { hidden, direct, listed: 'listed' };
  const words = [...canaries];
  const connect = ({ key }: Asker) => connectStreams(port, community.host, key);
  const listen = async (asker: Asker) => {
    const client = await connect(asker);
    const readers = await Promise.all(Object.values(channels).map((id) => client.read(id)));
    return { asker, client, readers };
  };
  const early = await Promise.all([insider, ...outsiders].map(listen));
  const { client: writing } = early[0];
  const planted: string[] = [];
  for (const [place, id] of Object.entries(channels)) {
    for (const contract of ['volatile', 'conflated']) {
      const [name, word] = [`a ${contract} frame in the ${place} channel`, `canary${randomBytes(8).toString('hex')}`];
      await (await writing.write(id, 's', contract)).send([word, word]);
      words.push({ name, word, knownTo: [] });
      planted.push(name);
    }
  }
  const late = await Promise.all([insider, ...outsiders].map(listen));
  const counts = (index: number) => [early, late].flatMap((all) => all[index].readers.map(({ count }) => count()));
  await expect.poll(() => counts(0), SOON).toEqual([2, 2, 2, 1, 1, 1]);

  const findings = await Promise.all(
    [...early, ...late].map(async ({ asker, client }) => {
      const writers = await Promise.all(Object.values(channels).map((id) => client.write(id)));
      const answers = await Promise.all([hidden, direct, 'none'].map((id) => client.read(id, 'other')));
      await client.ping();
      client.socket.terminate();
      const shown = Buffer.concat([Buffer.from(JSON.stringify(client.said)), ...client.heard]);
      const found = words.filter(({ word, knownTo }) => shown.includes(word) && !knownTo.includes(asker.name));
      return [
        ...found.map(({ name }) => name),
        ...(writers.some(({ type }) => type === 'writing') ? ['a place to write'] : []),
        ...(new Set(answers.map(({ message }) => message)).size > 1 ? ['that a hidden channel is there'] : []),
      ].map((canary) => ({ canary, asker: asker.name }));
    }),
  );
  expect(findings[0].map(({ canary }) => canary)).toEqual(expect.arrayContaining(planted));
  return findings.flat().filter(({ asker }) => asker !== insider.name);
}

test('in the mode open, no outsider reads or writes a private stream', async () => {
  expect(await sweepStreams(await plant(deployment, 'open'), deployment.relay.port)).toEqual([]);
}, 60_000);

test('nor in the mode members, and the sweep catches a build that admits everyone', async () => {
  const planted = await plant(deployment, 'members');
  expect(await sweepStreams(planted, deployment.relay.port)).toEqual([]);
  const patch = {
    file: 'relay/features/streams/access.js',
    from: 'can(view, key, use, channel).refusal',
    to: 'undefined',
  };
  await withPatchedBuild(patch, async (main) => {
    await deployment.relay.stop();
    const relay = await startRelay(deployment.env, { main });
    const leaks = await sweepStreams(planted, relay.port).finally(() => relay.stop());
    expect(leaks).toContainEqual({ asker: 'owner', canary: 'a conflated frame in the direct channel' });
    expect(leaks).toContainEqual({ asker: 'removed', canary: 'a volatile frame in the hidden channel' });
  });
}, 120_000);
