import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, delivered, EVENTUALLY, reason, refused, useDeployment } from '../support/acceptance.ts';
import { nip98 } from '../support/http.ts';
import { anyId, SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

const claim = (person, code) => person.try(28_934, [['-'], ['claim', code]]);

describe('NIP-43', () => {
  test('an invite by REQ, a join and a leave, each shown in the signed list', async () => {
    const { community, owner, ann, stranger } = await team(deployment);
    const listed = async () => valuesOf((await ann.client.query({ kinds: [13_534] }))[0], 'member');
    await expect(ann.client.query({ kinds: [28_935] })).rejects.toThrow(/^restricted/);
    const [invite] = await owner.client.query({ kinds: [28_935] });
    expect(invite.pubkey).toBe(community.self);
    const [code] = valuesOf(invite, 'claim');
    await ann.client.subscribe('moves', { kinds: [8000, 8001], '#p': [stranger.pubkey] });

    expect(await claim(stranger, 'guess')).toEqual(refused('restricted', 'invalid'));
    const late = stranger.sign(28_934, [['-'], ['claim', code]], '', nowSeconds() - 3600);
    expect(await stranger.client.publish(late)).toEqual(refused('invalid'));
    expect(await claim(stranger, code)).toEqual({ ok: true, message: reason('info') });
    expect(await claim(stranger, code)).toEqual({ ok: true, message: reason('duplicate') });
    expect(await listed()).toContain(stranger.pubkey);

    await stranger.client.subscribe('notes', { kinds: [1] });
    await stranger.post(28_936, [['-']]);
    expect(await stranger.closing('notes')).toBe('restricted: not a relay member');
    expect(await listed()).not.toContain(stranger.pubkey);
    expect((await delivered(ann.client, 'moves')).map(({ kind }) => kind)).toEqual([8000, 8001]);
    expect(await claim(stranger, code)).toEqual(refused('restricted', 'new one'));
  });

  test('an invite counts its uses, also in a race, expires, and can be withdrawn', async () => {
    const { owner, person } = await team(deployment);
    const brief = await owner.call('createinvite', { ttl_secs: 1 });
    const withdrawn = await owner.call('createinvite');
    const { code, uses_remaining } = (await owner.http('/api/invites', { max_uses: 2 })).json;
    expect(uses_remaining).toBe(2);
    const people = await Promise.all(Array.from({ length: 5 }, () => person()));
    const answers = await Promise.all(people.map((each) => each.http('/api/invites/claim', { code })));
    expect(answers.map(({ json }) => json.status ?? json.error).sort()).toEqual([
      ...Array(3).fill('invite_exhausted'),
      ...Array(2).fill('joined'),
    ]);
    await owner.call('revokeinvite', withdrawn.id);
    await expect.poll(() => owner.call('listinvites'), EVENTUALLY).toEqual([]);
    const late = await person();
    expect(await claim(late, withdrawn.code)).toEqual(refused('restricted', 'invalid'));
    expect(await late.http('/api/invites/claim', { code: brief.code })).toMatchObject({
      status: 403,
      json: { error: 'invite_expired' },
    });
  });

  test('a guest, invited for a week, sees only the channels granted and the people in them', async () => {
    const { owner, ann, bob, stranger: guest } = await team(deployment);
    await ann.create('project', SEALED);
    await bob.create('lobby');
    const [hello, profile] = [await ann.postIn('project', 9), await ann.post(0)];
    await Promise.all([bob.postIn('lobby', 9), bob.post(0), ann.post(1)]);
    const until = nowSeconds() + 7 * 86_400;
    const { code } = await owner.call('createinvite', { class: 'guest', channels: ['project'], until });
    expect((await claim(guest, code)).ok).toBe(true);

    expect(await guest.client.query({ kinds: [1, 9] })).toEqual([hello]);
    expect(await guest.client.query({ kinds: [0] })).toEqual([profile]);
    const everything = JSON.stringify(await guest.client.query({}));
    for (const secret of [bob.pubkey, 'lobby']) expect(everything).not.toContain(secret);
    await guest.postIn('project', 9);
    await guest.post(0);
    await guest.post(41_010, [['p', ann.pubkey]]);
    for (const [kind, ...tags] of [
      [1],
      [9, ['h', 'lobby']],
      [9021, ['h', 'lobby']],
      [9007, ['h', 'x']],
      [41_010, ['p', bob.pubkey]],
    ])
      expect(await guest.try(kind, tags)).toEqual(refused('restricted'));
    for (const [asOf, allowed] of [
      [until - 1, true],
      [until, false],
    ])
      expect(await owner.call('can', guest.pubkey, 'read', 'project', { asOf })).toMatchObject({ allowed });
  });

  test('a new invite prolongs a stay, an older one does not, and a 9000 with until shortens it', async () => {
    const { owner, ann, stranger: guest } = await team(deployment);
    await ann.create('g', SEALED);
    const now = nowSeconds();
    const invite = async (until) => (await owner.call('createinvite', { class: 'guest', channels: ['g'], until })).code;
    const ends = async () =>
      (await owner.call('listgrants', { key: guest.pubkey })).map(({ until }) => Date.parse(until) / 1000 - now);
    const older = await invite(now + 9000);
    await claim(guest, await invite(now + 1000));
    await claim(guest, older);
    expect(await ends()).toEqual([1000, 1000]);
    await claim(guest, await invite(now + 2000));
    expect(await ends()).toEqual([2000, 2000]);
    await ann.postIn('g', 9000, ['p', guest.pubkey]);
    expect(await ends()).toEqual([2000, 2000]);
    await ann.postIn('g', 9000, ['p', guest.pubkey], ['until', `${now + 500}`]);
    expect(await ends()).toEqual([2000, 500]);
  });

  test('an agent writes only its kinds, and falls with its owner', async () => {
    const { owner, ann, stranger: agent } = await team(deployment);
    await ann.create('g');
    expect((await owner.rpc('addgrant', agent.pubkey, 'agent')).error).toEqual(reason('invalid', 'owner'));
    const { code } = await owner.call('createinvite', { class: 'agent', owner: ann.pubkey, kinds: [9] });
    await agent.post(28_934, [['claim', code]]);
    const message = await agent.postIn('g', 9);
    for (const kind of [1, 9007]) expect(await agent.tryIn('g', kind)).toEqual(refused('restricted', 'agent'));
    await ann.postIn('g', 40_003, ['e', message.id]);
    await owner.call('banpubkey', ann.pubkey);
    expect(await agent.tryIn('g', 9)).toEqual(refused('blocked', 'banned'));
    await owner.call('unbanpubkey', ann.pubkey);
    await agent.client.subscribe('g', { '#h': ['g'] });
    await owner.post(9031, [['p', ann.pubkey]]);
    expect(await agent.closing('g')).toEqual(reason('restricted'));
    await owner.call('allowpubkey', ann.pubkey);
    expect(await agent.tryIn('g', 9)).toEqual(refused('restricted'));
  });
});

describe('NIP-86', () => {
  test('every method has its lowest role, and refuses the one below', async () => {
    const { owner, ann: admin, bob: moderator, cat: member, stranger } = await team(deployment);
    await owner.call('assignrole', admin.pubkey, 'admin');
    await owner.post(9032, [
      ['p', moderator.pubkey],
      ['role', 'moderator'],
    ]);
    await owner.create('g', [['closed']]);
    for (const asker of [admin, member]) await asker.tryIn('g', 9021);
    const [key, id] = [anyId(), anyId()];
    const { code } = await owner.call('createinvite');
    const byModerator = {
      banpubkey: [key],
      listbannedpubkeys: [],
      unbanpubkey: [key],
      timeoutpubkey: [key, nowSeconds() + 600],
      untimeoutpubkey: [key],
      listallowedpubkeys: [],
      banevent: [id],
      listbannedevents: [],
      allowevent: [id],
      listeventsneedingmoderation: [],
      listallowedkinds: [],
      listjoinrequests: [],
      denyjoinrequest: ['g', admin.pubkey],
      approvejoinrequest: ['g', member.pubkey],
      listgrants: [],
      can: [key, 'read'],
      why: [key, 'read', 'g'],
      who: ['read', 'g'],
    };
    const byAdmin = {
      allowpubkey: [key],
      assignrole: [key, 'moderator'],
      unassignrole: [key, 'moderator'],
      unallowpubkey: [key],
      addgrant: [key, 'member'],
      revokegrant: [key],
      changerelayname: ['a'],
      changerelaydescription: ['b'],
      changerelayicon: ['c'],
      disallowkind: [4],
      allowkind: [4],
      blockip: ['192.0.2.1'],
      listblockedips: [],
      unblockip: ['192.0.2.1'],
      createinvite: [],
      listinvites: [],
      revokeinvite: [code],
    };
    expect(await admin.call('supportedmethods')).toEqual(
      expect.arrayContaining(Object.keys({ ...byModerator, ...byAdmin })),
    );
    for (const [methods, lowest, below] of [
      [byModerator, moderator, member],
      [byAdmin, admin, moderator],
    ]) {
      for (const [name, params] of Object.entries(methods)) {
        const errors = [];
        for (const caller of [stranger, below, lowest]) errors.push((await caller.rpc(name, ...params)).error);
        expect([name, ...errors]).toEqual([name, reason('restricted'), reason('restricted'), undefined]);
      }
    }
    for (const call of [
      ['banpubkey', owner.pubkey],
      ['unallowpubkey', owner.pubkey],
      ['assignrole', admin.pubkey, 'owner'],
    ])
      expect((await admin.rpc(...call)).error).toEqual(reason('restricted'));
    expect((await owner.rpc('unallowpubkey', owner.pubkey)).error).toEqual(reason('invalid', 'last owner'));
  });

  test('a call needs a token that covers its body, and bad calls say what is wrong', async () => {
    const { community, owner } = await team(deployment);
    const body = JSON.stringify({ method: 'listbannedpubkeys', params: [] });
    const status = async (authorization) =>
      (await community.call('/', { body, headers: authorization && { authorization } })).status;
    expect(await status(undefined)).toBe(401);
    expect(await status(nip98(owner.key, `http://${community.host}`, 'POST'))).toBe(401);
    expect(await status(nip98(owner.key, `ws://${community.host}`, 'POST', body))).toBe(200);
    expect((await owner.rpc('toString')).error).toEqual(reason('unsupported'));
    expect((await owner.rpc('banpubkey', 'nobody')).error).toEqual(reason('invalid', 'public key'));
    expect((await owner.rpc('assignrole', anyId(), 'wizard')).error).toEqual(reason('invalid', 'one of'));
    expect((await owner.http('/', [])).status).toBe(400);
  });

  test('names, kinds and addresses change with no restart', async () => {
    const { community, owner, ann } = await team(deployment);
    const texts = { name: 'Team', description: 'Ours', icon: 'https://example.com/i.png' };
    for (const [field, value] of Object.entries(texts)) await owner.call(`changerelay${field}`, value);
    expect((await community.call('/info')).json).toMatchObject(texts);
    expect(await ann.try(9033)).toEqual(refused('restricted'));
    await owner.post(9033);
    expect((await community.call('/info')).json).not.toHaveProperty('icon');
    await owner.call('disallowkind', 1);
    expect(await ann.try(1)).toEqual(refused('blocked', 'kind 1'));
    await owner.call('allowkind', 1);
    await ann.post(7);
    await owner.call('allowkind', 1);
    expect([await owner.call('listallowedkinds'), await ann.try(1), await ann.try(7)]).toEqual([
      [1],
      ACCEPTED,
      refused('blocked'),
    ]);
    await owner.call('blockip', '127.0.0.1', 'noisy');
    expect((await ann.client.closed).reason).toEqual(reason('blocked'));
    await expect(community.connect()).rejects.toThrow('403');
    expect((await deployment.meridian(['manage', 'unblockip', '127.0.0.1', '--host', community.host])).status).toBe(0);
    await expect.poll(async () => (await community.call('/info')).status, EVENTUALLY).toBe(200);
  });

  test('making a channel does not show its maker why the community banned someone', async () => {
    const { owner, ann, bob } = await team(deployment);
    await owner.call('banpubkey', bob.pubkey, 'a private matter');
    await ann.create('g');
    const why = await ann.call('why', bob.pubkey, 'read', 'g');
    expect(why).toMatchObject({ allowed: false, grant: { role: 'banned' } });
    expect(JSON.stringify(why)).not.toContain('private matter');
    expect((await owner.call('why', bob.pubkey, 'read', 'g')).grant.justification).toBe('a private matter');
  });
});

describe('moderation', () => {
  test.each(['members', 'open'])(
    'a ban ends reading and writing at once in a %s community, until it is lifted',
    async (mode) => {
      const { owner, ann } = await team(deployment, mode);
      await ann.create('g', SEALED);
      const { code } = await owner.call('createinvite');
      await ann.client.subscribe('g', { '#h': ['g'] });
      await owner.post(9040, [
        ['p', ann.pubkey],
        ['reason', 'spam'],
      ]);
      expect(await ann.closing('g')).toBe('blocked: you are banned from this community');
      for (const answer of [await ann.try(1), await ann.tryIn('g', 9002), await claim(ann, code)])
        expect(answer).toEqual(refused('blocked', 'banned'));
      expect(await owner.call('listbannedpubkeys')).toEqual([{ pubkey: ann.pubkey, reason: 'spam' }]);
      await owner.post(9041, [['p', ann.pubkey]]);
      await ann.postIn('g', 9);
    },
  );

  test('a timeout stops writing and not reading, and ends by itself or by hand', async () => {
    const { owner, ann } = await team(deployment);
    const until = nowSeconds() + 600;
    expect(await owner.try(9042, [['p', ann.pubkey]])).toEqual(refused('invalid', 'end'));
    await owner.post(9042, [
      ['p', ann.pubkey],
      ['expiration', `${until}`],
    ]);
    expect(await ann.try(1)).toEqual({ ok: false, message: `restricted: you are timed out until ${until}` });
    const note = await owner.post(1);
    expect(await ann.client.query({ kinds: [1] })).toEqual([note]);
    await owner.post(9043, [['p', ann.pubkey]]);
    await ann.post(1);
    await owner.call('timeoutpubkey', ann.pubkey, nowSeconds() + 3);
    await expect.poll(() => ann.try(1), { ...EVENTUALLY, interval: 300 }).toEqual(ACCEPTED);
  });

  test('reports wait in a queue that only moderators see, until they are decided', async () => {
    const { owner, ann, bob, cat } = await team(deployment);
    await bob.create('g');
    const [spam, fine] = [await bob.postIn('g', 9), await bob.post(1)];
    const edit = await bob.postIn('g', 40_003, ['e', spam.id]);
    for (const { id } of [spam, fine])
      await ann.post(1984, [
        ['e', id, 'spam'],
        ['p', bob.pubkey],
      ]);
    await ann.post(1984, [['p', cat.pubkey, 'impersonation']], 'not her');
    const queue = async () =>
      (await owner.call('listeventsneedingmoderation')).map(({ id, reason }) => `${id} ${reason}`);
    expect(await queue()).toEqual([`${spam.id} spam`, `${fine.id} spam`, `${cat.pubkey} not her`]);
    expect(await bob.client.query({ kinds: [1984] })).toEqual([]);
    await owner.call('banevent', spam.id, 'advert');
    await owner.call('allowevent', fine.id);
    await owner.call('banpubkey', cat.pubkey);
    const dismissal = [['report', (await ann.post(1984, [['p', bob.pubkey, 'other']])).id]];
    expect(await bob.try(9044, dismissal)).toEqual(refused('restricted'));
    await owner.post(9044, dismissal);
    expect(await queue()).toEqual([]);
    expect(await ann.client.query({ ids: [spam.id, edit.id, fine.id] })).toEqual([fine]);
    expect(await bob.client.publish(spam)).toEqual(refused('blocked', 'banned'));
    expect(await owner.call('listbannedevents')).toEqual([{ id: spam.id, reason: 'advert' }]);
  });

  test('withdrawn reports and dead invites do not crowd the live ones out of their lists', async () => {
    const { community, owner, ann, bob } = await team(deployment);
    const dead = {
      creator: owner.pubkey,
      channels: [],
      expires: 1,
      until: null,
      maxUses: null,
      uses: 0,
      event: anyId(),
    };
    await deployment.database.admin`
      insert into marks (community, type, key, seq, detail)
      select ${community.id}, type, '0-' || n, n, ${JSON.stringify(dead)}::text
      from generate_series(1, 2500) n, unnest(array['report', 'invite']) type`;
    await deployment.database.admin`select setval('ingest_seq', nextval('ingest_seq') + 2500)`;
    await ann.post(1984, [['p', bob.pubkey, 'spam']]);
    const { id } = await owner.call('createinvite');
    expect(await owner.call('listeventsneedingmoderation')).toMatchObject([{ id: bob.pubkey }]);
    expect(await owner.call('listinvites')).toMatchObject([{ id }]);
  });
});
