import { expect, test } from 'vitest';
import { refused } from '../../support/acceptance.ts';
import type { Deployment } from '../../support/deployment.ts';
import { valuesOf } from '../../workspace/team.ts';
import { type App, expiresIn, MODES, stage } from './app.ts';

export function chachi(deployment: Deployment) {
  test.each(MODES)('runs a group in a community that is %s', async (mode) => {
    const { ann, bob, url } = await stage(deployment, mode);
    const [h, hinted] = [
      ['h', 'tapas'],
      ['h', 'tapas', url],
    ];
    await ann.post(9007, [h]);
    await ann.post(9002, [h, ['name', 'Tapas'], ['restricted'], ['closed']]);
    expect(await bob.read({ kinds: [39_002], '#p': [ann.pubkey] })).toHaveLength(1);
    await bob.watch('chat', { kinds: [9, 9000, 9001, 9008, 9321, 30_382, 5, 9005], '#h': ['tapas'], limit: 50 });

    await ann.watch('requests', { kinds: [9021], '#h': ['tapas'] });
    expect(await bob.send(9021, [h])).toEqual(refused('restricted', 'pending'));
    expect((await ann.hears('requests', 9021)).pubkey).toBe(bob.pubkey);
    expect(await bob.read({ kinds: [9021], authors: [bob.pubkey], '#h': ['tapas'] })).toHaveLength(1);
    await ann.post(9000, [h, ['p', bob.pubkey]]);

    const message = await bob.post(9, [hinted], 'Hola');
    expect(await bob.hears('chat', 9)).toEqual(message);
    await bob.post(5, [['e', message.id]]);
    expect(valuesOf(await bob.hears('chat', 5), 'e')).toEqual([message.id]);
    await ann.post(9001, [h, ['p', bob.pubkey]]);
    expect(valuesOf(await bob.hears('chat', 9001), 'p')).toEqual([bob.pubkey]);
    await ann.post(9008, [hinted]);
    expect((await bob.hears('chat', 9008)).pubkey).toBe(ann.pubkey);
  });

  test.each(MODES)('revokes an invite by its code, in a community that is %s', async (mode) => {
    const { owner, ann, bob, url } = await stage(deployment, mode);
    const h = ['h', 'tapas'];
    await ann.post(9007, [h]);
    await ann.post(9002, [h, ['closed']]);
    const invite = (code: string) => ann.post(9009, [['h', 'tapas', url], ['code', code], expiresIn(3600)]);
    const [kept] = [await invite('kept'), await invite('lost'), await invite('late')];
    const revoke = (app: App, code: string) => app.send(5, [h, ['code', code]], `Revoked ${code}`);
    expect(await revoke(bob, 'kept')).toEqual(refused('restricted'));
    expect(await revoke(ann, 'lost')).toMatchObject({ ok: true });
    expect(await revoke(owner, 'late')).toMatchObject({ ok: true });
    expect(await ann.read({ kinds: [9009], '#h': ['tapas'] })).toEqual([kept]);
    expect(await bob.send(9021, [h, ['code', 'lost']])).toEqual(refused('restricted'));
    await bob.post(9021, [h, ['code', 'kept']]);
  });
}
