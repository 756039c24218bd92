import { expect, test } from 'vitest';
import { nowSeconds } from '../../../../schema/event.ts';
import { sha256 } from '../../media/blossom.ts';
import type { Deployment } from '../../support/deployment.ts';
import { newKey } from '../../support/keys.ts';
import { type App, expiresIn, kindsOf, PNG, stage } from './app.ts';

export function whiteNoise(deployment: Deployment) {
  test('starts an MLS group in an open community, and authenticates only for its inbox', async () => {
    const { ann, bob, anonymous, url } = await stage(deployment, 'open');
    const [annOut, bobOut] = [await anonymous(ann.key), await anonymous(bob.key)];
    for (const kind of [10_050, 10_051]) await bobOut.post(kind, [['relay', url]]);
    const suite = [
      ['mls_ciphersuite', '0x0001'],
      ['encoding', 'base64'],
    ];
    const packages = [
      await bobOut.post(30_443, [['d', 'slot'], ...suite], 'AAEC'),
      await bobOut.post(443, suite, 'AAEC'),
    ];
    expect(kindsOf(await annOut.watch('users', { authors: [bob.pubkey], kinds: [0, 10_002, 10_050, 10_051] }))).toEqual(
      [10_050, 10_051],
    );
    expect(await annOut.read({ kinds: [30_443, 443], authors: [bob.pubkey] })).toEqual(packages.toReversed());

    await bob.watch('inbox', { kinds: [1059], '#p': [bob.pubkey] });
    const welcome = newKey().sign({ kind: 1059, tags: [['p', bob.pubkey]], created_at: nowSeconds() - 86_400 });
    await annOut.client.publish(welcome);
    expect(await bob.hears('inbox', 1059)).toEqual(welcome);

    // The `h` of an MLS group names no channel, and each message has a key of its own.
    const group = sha256(PNG);
    await bobOut.watch('groups', { kinds: [445], '#h': [group] });
    const message = newKey().sign({ kind: 445, tags: [['h', group]] });
    await annOut.client.publish(message);
    expect(await bobOut.hears('groups', 445)).toEqual(message);
    await bobOut.post(5, [['e', packages[1].id]]);
    expect(await annOut.read({ kinds: [443], authors: [bob.pubkey] })).toEqual([]);
  });

  test("is refused an attachment, which it signs with a throwaway key, and not a member's profile picture", async () => {
    const { ann, anonymous, http } = await stage(deployment, 'open');
    const upload = async (app: App) => {
      const authorization = app.token(24_242, [['x', sha256(PNG)], expiresIn(300), ['t', 'upload']], 'Upload');
      return (await http('PUT', '/upload', { authorization, 'content-type': 'image/png' }, PNG)).status;
    };
    expect([await upload(await anonymous()), await upload(ann)]).toEqual([403, 201]);
  });
}
