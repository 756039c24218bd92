import { expect, test } from 'vitest';
import { sha256 } from '../../media/blossom.ts';
import type { Deployment } from '../../support/deployment.ts';
import { expiresIn, PNG, stage } from './app.ts';

export function primal(deployment: Deployment) {
  test('writes to an open community without ever authenticating', async () => {
    const { anonymous, bob, manage } = await stage(deployment, 'open');
    const [cat, dan] = [await anonymous(), await anonymous()];
    const note = await cat.post(1, [], 'Hello');
    const like = await dan.post(
      7,
      [
        ['e', note.id],
        ['p', cat.pubkey],
      ],
      '+',
    );
    await dan.post(1984, [
      ['e', note.id, 'spam'],
      ['p', cat.pubkey],
    ]);
    expect(await manage('listeventsneedingmoderation')).toMatchObject([{ id: note.id }]);
    await cat.post(
      5,
      [
        ['e', note.id],
        ['k', '1'],
      ],
      'A mistake',
    );
    expect(await bob.read({ kinds: [1, 7] })).toEqual([like]);
  });

  test('tries /media and then /upload, with one upload token', async () => {
    const { ann, http } = await stage(deployment, 'open');
    async function upload(bytes: Buffer, type: string) {
      const authorization = ann.token(24_242, [['t', 'upload'], expiresIn(3600), ['x', sha256(bytes)]], 'Upload');
      const headers = { authorization, 'x-sha-256': sha256(bytes), 'content-type': type };
      const check = { ...headers, 'x-content-type': type, 'x-content-length': bytes.length };
      for (const path of ['/media', '/upload']) {
        if ((await http('HEAD', path, check)).status === 200)
          return [path, (await http('PUT', path, headers, bytes)).status];
      }
    }
    // It takes a server for a media server if its root answers.
    expect((await http('GET', '/')).status).toBe(200);
    expect(await upload(PNG, 'image/png')).toEqual(['/media', 201]);
    expect(await upload(Buffer.from('a film'), 'video/mp4')).toEqual(['/upload', 201]);
  });
}
