import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MOST_REFS } from '../../../subsystems/git/index.ts';
import { useDeployment } from '../support/acceptance.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import { MAIN } from '../support/relay-process.ts';
import { forge, ZERO } from './forge.ts';

const MIB = 1024 * 1024;

describe.each(TRANSPORTS)('on %s, git prints why a push was refused', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_CEILINGS: `maxPushBytes=${MIB}` });

  async function repository(bytes?: number) {
    const f = await forge(deployment);
    const [{ url, path }, work] = [await f.announce(f.ann, 'code'), await f.init()];
    const tip = await work.commit(bytes);
    return {
      ...f,
      path,
      tip,
      push: (refs = 'main') => work.refusal(['push', url, refs], { as: f.ann, env: deployment.env }),
      /** Runs a command between the list of refs and the push itself. */
      meanwhile(command: string) {
        const hook = `#!/bin/sh\n'${process.execPath}' '${MAIN}' ${command} && sleep 1\n`;
        mkdirSync(join(work.path, '.git/hooks'));
        writeFileSync(join(work.path, '.git/hooks/pre-push'), hook, { mode: 0o755 });
      },
    };
  }

  test('for updates that are not read to their end', async () => {
    const { push } = await repository(8 * MIB);
    expect(await push(`main:refs/heads/${'x'.repeat(3000)}`)).toMatch(/remote error: invalid: .* 255 bytes at most/);
  });

  // Git takes a minute to match this many refs, so the request is made by hand.
  test('for too many refs', async () => {
    const { community, ann, path, tip } = await repository();
    const lines = Array.from({ length: MOST_REFS + 1 }, (_, n) => `${ZERO} ${tip} refs/tags/${10_000 + n}`);
    const body = `${lines.map((line) => `00${(line.length + 4).toString(16)}${line}`).join('')}0000`;
    const headers = {
      authorization: nip98(ann.key, `http://${community.host}/git`, 'GET'),
      'content-type': 'application/x-git-receive-pack-request',
    };
    expect(await community.call(`${path}/git-receive-pack`, { body, headers })).toMatchObject({
      status: 200,
      text: expect.stringMatching(`^00..ERR invalid: a push may name ${MOST_REFS} refs`),
    });
  });

  test('for many times the most bytes', async () => {
    expect(await (await repository(24 * MIB)).push()).toContain(`this push may be ${MIB} bytes long`);
  });

  test('for a removal in the middle of it', async () => {
    const { ann, community, push, meanwhile } = await repository(8 * MIB);
    meanwhile(`manage revokegrant ${ann.pubkey} --host ${community.host}`);
    expect(await push()).toMatch(/remote error: restricted: ./);
  });

  test('for a suspension, in the middle of it or before', async () => {
    const { community, push, meanwhile } = await repository();
    meanwhile(`community suspend ${community.host}`);
    expect(await push()).toContain('remote error: blocked: this community is suspended');
    expect(await push()).toContain('remote: blocked: this community is suspended');
  });
});
