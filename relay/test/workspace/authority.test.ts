import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { reason, refused, useDeployment } from '../support/acceptance.ts';
import { CLOSED_TO_OTHERS, type Person, team } from './team.ts';

const deployment = useDeployment('auto');

const DAY = 86_400;
const [TOMORROW, LATER] = [nowSeconds() + DAY, nowSeconds() + 9 * DAY];
const G = { channel: 'g' };

/** Ann's private channel, with Bob on the community's staff and outside it. */
async function withStaff(role: string, terms = {}) {
  const people = await team(deployment);
  const { owner, ann, bob } = people;
  await ann.create('g', CLOSED_TO_OTHERS);
  await owner.call('addgrant', bob.pubkey, role, terms);
  return {
    ...people,
    reads: async ({ pubkey }: Person, asOf?: number) =>
      (await owner.call('can', pubkey, 'read', 'g', { asOf })).allowed,
    notices: async () => (await ann.messages('g')).filter(({ pubkey }) => pubkey === people.community.self),
  };
}

async function roleLater(asker: Person, { pubkey }: Person) {
  const rows = await asker.call('listgrants', { key: pubkey, asOf: LATER });
  return rows.find(({ channel, inForce }) => inForce && !channel)?.role;
}

describe('grants that are dated ahead', () => {
  test('a later decision overrides one that has not started, and it leaves the list', async () => {
    const { owner, bob } = await withStaff('admin');
    await owner.call('addgrant', bob.pubkey, 'admin', { since: TOMORROW });
    await bob.call('addgrant', bob.pubkey, 'moderator', { since: TOMORROW + 1 });
    await owner.call('assignrole', bob.pubkey, 'member');
    expect(await roleLater(owner, bob)).toBe('member');
    expect(await owner.call('listgrants', { key: bob.pubkey })).toMatchObject([{ role: 'member' }]);
  });

  test("nobody undoes a superior's: not by a grant to themselves, nor by banning a future admin", async () => {
    const { owner, bob, cat } = await withStaff('admin');
    await owner.call('addgrant', bob.pubkey, 'guest', { since: TOMORROW });
    expect((await bob.rpc('addgrant', bob.pubkey, 'moderator')).error).toEqual(reason('restricted', 'role ends'));
    await bob.call('addgrant', bob.pubkey, 'moderator', { until: TOMORROW });
    expect(await roleLater(owner, bob)).toBe('guest');
    await owner.call('addgrant', cat.pubkey, 'admin', { since: TOMORROW });
    expect((await bob.rpc('banpubkey', cat.pubkey)).error).toEqual(reason('restricted', 'not below yours'));
  });

  test('only an owner appoints an admin, by any path', async () => {
    const { bob, cat } = await withStaff('admin');
    for (const { pubkey } of [bob, cat]) {
      expect((await bob.rpc('addgrant', pubkey, 'admin', { since: TOMORROW })).error).toEqual(reason('restricted'));
      expect((await bob.rpc('assignrole', pubkey, 'admin')).error).toEqual(reason('restricted'));
      expect(
        await bob.try(9032, [
          ['p', pubkey],
          ['role', 'admin'],
        ]),
      ).toEqual(refused('restricted'));
    }
  });
});

describe('there is an owner at every date', () => {
  test('a demotion that was scheduled for a member does not reach her as the sole owner', async () => {
    const { owner, bob, cat } = await withStaff('admin');
    await bob.call('addgrant', cat.pubkey, 'guest', { since: TOMORROW });
    await owner.call('addgrant', cat.pubkey, 'owner');
    await owner.post(28_936);
    expect(await roleLater(cat, cat)).toBe('owner');
  });

  test('beside a temporary owner, the lasting one neither goes nor is put out of action', async () => {
    const { owner, bob } = await withStaff('owner', { until: TOMORROW });
    const attempts = [
      [owner, 'addgrant', 'admin'],
      [owner, 'addgrant', 'member', { since: LATER }],
      [owner, 'addgrant', 'owner', { until: LATER }],
      [owner, 'revokegrant'],
      [bob, 'revokegrant'],
      [bob, 'banpubkey'],
      [bob, 'timeoutpubkey', LATER],
    ] as const;
    for (const [actor, method, ...rest] of attempts)
      expect((await actor.rpc(method, owner.pubkey, ...rest)).error, method).toEqual(reason('invalid', 'last owner'));
    expect(await owner.try(28_936)).toEqual(refused('invalid', 'last owner'));
  });

  test('one command cannot remove them all, and its refusal outlasts the cause', async () => {
    const { owner, bob, cat } = await withStaff('owner');
    const both = owner.sign(
      9031,
      [owner, bob].map(({ pubkey }) => ['p', pubkey]),
    );
    expect(await owner.client.publish(both)).toEqual(refused('invalid', 'last owner'));
    await owner.call('addgrant', cat.pubkey, 'owner');
    expect(await owner.client.publish(both)).toEqual(refused('blocked', 'refused before'));
  });

  test("a channel's owner does not leave it to one who is temporary or banned, and can still be banned", async () => {
    const { owner, ann, bob, cat } = await withStaff('member');
    await ann.call('addgrant', bob.pubkey, 'owner', { ...G, until: TOMORROW });
    await ann.call('addgrant', cat.pubkey, 'owner', G);
    await owner.call('banpubkey', cat.pubkey);
    expect(await ann.tryIn('g', 9022)).toEqual(refused('invalid', 'last owner'));
    await owner.call('banpubkey', ann.pubkey);
  });
});

describe('agents', () => {
  test('a key becomes one only by its own claim, and its owner edits only what it wrote since', async () => {
    const { owner, bob, cat } = await withStaff('admin');
    await owner.create('open');
    const earlier = await cat.postIn('open', 9);
    const terms = { owner: bob.pubkey, kinds: [9] };
    expect((await bob.rpc('addgrant', cat.pubkey, 'agent', terms)).error).toEqual(reason('restricted', 'consent'));
    await bob.call('addgrant', cat.pubkey, 'guest');
    const { code } = await bob.call('createinvite', { class: 'agent', kinds: [9] });
    expect(code).toContain(`agent-of-${bob.pubkey}`);
    await cat.post(28_934, [['claim', code]]);
    const since = await cat.postIn('open', 9);
    await bob.call('addgrant', cat.pubkey, 'agent', { ...terms, kinds: [9, 7] });
    expect(await bob.tryIn('open', 40_003, ['e', earlier.id])).toEqual(refused('restricted', 'only its author'));
    const edits = () => bob.client.query({ kinds: [40_003] });
    for (const named of ['edit', 'message']) {
      const edit = await bob.postIn('open', 40_003, ['e', since.id]);
      expect(await edits()).toEqual([edit]);
      await cat.post(5, [['e', named === 'edit' ? edit.id : since.id]]);
      expect(await edits(), `after the agent deletes the ${named}`).toEqual([]);
    }
    const another = { ...terms, owner: owner.pubkey };
    expect((await owner.rpc('addgrant', cat.pubkey, 'agent', another)).error).toEqual(reason('restricted', 'consent'));
  });
});

describe('what temporary staff give ends with their term', () => {
  test("a second key that a channel's moderator adds, invites or approves", async () => {
    const { owner, ann, bob, cat, person, reads } = await withStaff('member');
    const [invited, approved] = [await person(), await person()];
    await owner.post(
      9030,
      [invited, approved].map(({ pubkey }) => ['p', pubkey]),
    );
    await ann.call('addgrant', bob.pubkey, 'moderator', { ...G, until: TOMORROW });
    await bob.postIn('g', 9000, ['p', cat.pubkey]);
    await bob.postIn('g', 9009, ['code', 'c']);
    await invited.postIn('g', 9021, ['code', 'c']);
    await approved.tryIn('g', 9021);
    await bob.call('approvejoinrequest', 'g', approved.pubkey);
    for (const key of [cat, invited, approved])
      expect([await reads(key), await reads(key, LATER)]).toEqual([true, false]);
  });

  test("an admin's own way in, and the app, guest and agent that he lets in", async () => {
    const { bob, person, reads } = await withStaff('admin', { until: TOMORROW });
    const [app, guest, agent] = [await person(), await person(), await person()];
    await bob.post(
      9009,
      [
        ['h', 'g'],
        ['code', 'c'],
      ],
      'an audit',
    );
    await bob.postIn('g', 9021, ['code', 'c']);
    await bob.call('installapp', app.pubkey);
    await bob.call('addgrant', app.pubkey, 'bot', G);
    await guest.http('/api/invites/claim', {
      code: (await bob.call('createinvite', { class: 'guest', channels: ['g'] })).code,
    });
    const { code } = await bob.call('createinvite', { class: 'agent', kinds: [9], channels: ['g'] });
    await agent.post(28_934, [['claim', code]]);
    for (const key of [bob, app, guest, agent])
      expect([await reads(key), await reads(key, LATER)]).toEqual([true, false]);
  });

  test('but not what they could give anyway, or what its holder already had', async () => {
    const { owner, ann, bob, cat, stranger, reads } = await withStaff('admin', { until: TOMORROW });
    await bob.call('allowpubkey', stranger.pubkey);
    expect(await roleLater(owner, stranger)).toBe('member');
    await ann.call('addgrant', cat.pubkey, 'moderator', G);
    await bob.call('addgrant', cat.pubkey, 'member', G);
    expect(await reads(cat, LATER)).toBe(true);
  });
});

describe("the community's staff and a private channel that they are not in", () => {
  test('a moderator admits nobody, by any path', async () => {
    const { ann, bob, cat, reads } = await withStaff('moderator');
    const outside = reason('restricted', 'not in');
    for (const key of [bob, cat]) {
      await key.tryIn('g', 9021);
      expect((await bob.rpc('approvejoinrequest', 'g', key.pubkey, 'why')).error).toEqual(outside);
      expect((await bob.rpc('addgrant', key.pubkey, 'guest', G)).error).toEqual(outside);
      expect((await bob.tryIn('g', 9000, ['p', key.pubkey])).message).toEqual(outside);
    }
    expect((await bob.tryIn('g', 9009, ['code', 'c'])).message).toEqual(outside);
    await ann.postIn('g', 9000, ['p', bob.pubkey]);
    await bob.postIn('g', 9009, ['code', 'd']);
    await ann.postIn('g', 9001, ['p', bob.pubkey]);
    expect(await cat.tryIn('g', 9021, ['code', 'd'])).toEqual(refused('restricted', 'invalid invite'));
    expect([await reads(bob), await reads(cat)]).toEqual([false, false]);
  });

  const said = async (answer) =>
    (({ error, ok, message }) => error ?? (ok === false ? message : undefined))(await answer);
  const ways: Record<string, (admin: Person, why: string) => Promise<object>> = {
    addgrant: (admin, justification) => admin.rpc('addgrant', admin.pubkey, 'owner', { ...G, justification }),
    9000: (admin, why) =>
      admin.try(
        9000,
        [
          ['h', 'g'],
          ['p', admin.pubkey],
        ],
        why,
      ),
    approval: async (admin, why) => {
      await admin.tryIn('g', 9021);
      return admin.rpc('approvejoinrequest', 'g', admin.pubkey, why);
    },
    9009: async (admin, why) => {
      await admin.postIn('g', 9009, ['code', `c${why}`]);
      return admin.try(
        9021,
        [
          ['h', 'g'],
          ['code', `c${why}`],
        ],
        why,
      );
    },
    invite: async (admin, justification) => {
      const { code } = await admin.call('createinvite', { channels: ['g'], justification });
      return admin.try(28_934, [['claim', code]]);
    },
  };

  test.each(Object.keys(ways))(
    'an admin who enters by %s gives a reason, is seen, and goes with his role',
    async (way) => {
      const { owner, bob, reads, notices } = await withStaff('admin');
      expect(await said(ways[way](bob, ''))).toEqual(reason('invalid', 'give a reason'));
      expect([await reads(bob), await notices()]).toEqual([false, []]);
      expect(await said(ways[way](bob, 'a complaint'))).toBeUndefined();
      expect(await notices()).toMatchObject([{ content: expect.stringMatching(/let themselves .* a complaint$/) }]);
      expect((await bob.client.subscribe('g', { '#h': ['g'] })).closed).toBeUndefined();
      await owner.call('assignrole', bob.pubkey, 'moderator');
      expect(await bob.closing('g')).toEqual(reason('restricted'));
      await owner.call('assignrole', bob.pubkey, 'admin');
      expect(await reads(bob)).toBe(false);
    },
  );

  test('the channel sees whom else an admin lets in, and why he makes it public', async () => {
    const { bob, cat, notices } = await withStaff('admin');
    await bob.postIn('g', 9000, ['p', cat.pubkey]);
    const [{ content }] = await cat.client.query({ kinds: [40_099], '#h': ['g'] });
    expect(JSON.parse(content)).toEqual({ type: 'member_joined', actor: bob.pubkey, target: cat.pubkey });
    expect(await bob.tryIn('g', 9002, ['public'])).toEqual(refused('invalid', 'give a reason'));
    await bob.postIn('g', 9002, ['public'], ['reason', 'the project is over']);
    expect((await notices()).map(({ content }) => content)).toContainEqual(expect.stringMatching(/public.*is over$/));
  });
});
