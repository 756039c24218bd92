import { expect, test } from 'vitest';
import { npubOf } from '../../../schema/keys.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import { methodsOf } from '../../core/management/methods.ts';
import { FEATURES } from '../../relay.ts';
import { useDeployment } from '../support/acceptance.ts';
import { team } from '../workspace/team.ts';
import { commandsOf, PATIENT } from './support.ts';

const d = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

test('ban and unban take keys and addresses together, and a mistake bans nobody', async () => {
  const { community, owner, ann, bob } = await team(d, 'open');
  const { attempt, text } = commandsOf(d, community);
  const note = await ann.post(1);
  expect(await attempt('ban', bob.pubkey, 'nobody')).toMatchObject({ status: 2 });
  await text('ban', npubOf(ann.pubkey), '192.0.2.0/24', '--reason', 'spam');
  expect(await owner.call('listbannedpubkeys')).toMatchObject([{ pubkey: ann.pubkey, reason: 'spam' }]);
  expect(await owner.call('listblockedips')).toEqual([{ ip: '192.0.2.0/24', reason: 'spam' }]);
  expect(await bob.client.query({ ids: [note.id] })).toEqual([note]);
  await text('unban', ann.pubkey, '192.0.2.0/24');
  expect([await owner.call('listbannedpubkeys'), await owner.call('listblockedips')]).toEqual([[], []]);
});

test('a channel is made, filled, changed and deleted, and opens only when that is asked for with a reason', async () => {
  const { community, owner, ann, bob, cat, stranger } = await team(d);
  const { attempt, json, text } = commandsOf(d, community);
  const made = await json('channel', 'create', 'ops', '--name', 'Operations', '--private');
  expect(made).toMatchObject({ id: 'ops', name: 'Operations', flags: ['private', 'restricted'] });
  const rows = await json(
    'grant',
    'add',
    ann.pubkey,
    npubOf(bob.pubkey),
    ann.pubkey,
    '--role',
    'member',
    '--channel',
    'ops',
  );
  expect(rows.map(({ subject }) => subject)).toEqual([ann.pubkey, bob.pubkey]);
  const message = await ann.postIn('ops', 9);
  await expect
    .poll(() => owner.roles('ops').catch(String), PATIENT)
    .toEqual({ [owner.pubkey]: 'owner', [ann.pubkey]: 'member', [bob.pubkey]: 'member' });

  const mistakes = await Promise.all([
    attempt('channel', 'create', 'ops'),
    attempt('channel', 'set', 'ops', '--no-private'),
    attempt('channel', 'set', 'other', '--name', 'x'),
    attempt('channel', 'delete', 'ops'),
    attempt('grant', 'add', stranger.pubkey, 'npub1mistyped', '--role', 'member'),
  ]);
  expect(mistakes.map(({ status }) => status)).toEqual([2, 2, 2, 2, 2]);
  expect(await owner.call('listgrants', { key: stranger.pubkey })).toEqual([]);
  const changed = await json('channel', 'set', 'ops', '--about', 'On call', '--closed', '--slow-mode', '30');
  expect(changed).toMatchObject({ name: 'Operations', about: 'On call', flags: ['private', 'restricted', 'closed'] });
  await expect.poll(async () => (await owner.state('ops')).tags, PATIENT).toContainEqual(['slow_mode', '30']);
  expect(await cat.client.query({ kinds: [9] })).toEqual([]);
  await text('channel', 'set', 'ops', '--no-private', '--justification', 'Nothing secret');
  await expect.poll(() => cat.client.query({ kinds: [9] })).toEqual([message]);
  expect(await text('channel', 'list')).toMatch(/ops +Operations +restricted closed/);

  await text('channel', 'delete', 'ops', '--yes');
  expect(await json('channel', 'list')).toEqual([]);
  await expect
    .poll(() => d.database.admin`select from events where community = ${community.id} and kind = 9`, PATIENT)
    .toHaveLength(0);
});

test('invite create prints a link whose code works, and can follow a command as it is', async () => {
  const { community, stranger } = await team(d);
  const { text } = commandsOf(d, community);
  const [, host, code] =
    /^Link: https:\/\/(.+)\/#\/invite\/([0-9a-f]{32})$/m.exec(await text('invite', 'create')) ?? [];
  expect(host).toBe(community.host);
  await stranger.post(28_934, [['-'], ['claim', code]]);
  await stranger.post(1);
  await text('invite', 'revoke', code);
});

test("no method answers bad parameters with the validator's own words", async () => {
  const RAW = /Invalid |Too (big|small)|Unrecognized|expected|received|\bzod/;
  const junk = [undefined, -1, 1e99, 0.5, '', 'x'.repeat(20_000), true, [], [[]], {}, { nonsense: 1 }];
  const messages = new Set<string>();
  for (const { params } of methodsOf(FEATURES).values()) {
    const { items = [] } = params.def;
    const options = items.flatMap((item) => Object.keys((item.def.innerType ?? item).shape ?? {}));
    const values = [...junk, ...options.flatMap((name) => junk.map((value) => ({ [name]: value })))];
    for (const type of [params, ...items]) {
      for (const value of values) {
        const result = validate(type, value);
        if (result instanceof Refusal) messages.add(result.message);
      }
    }
  }
  expect(messages.size).toBeGreaterThan(100);
  expect([...messages].filter((message) => RAW.test(message))).toEqual([]);

  const { community, owner } = await team(d);
  expect((await owner.rpc('allowkind', 70_000)).error).toBe('invalid: parameter 1: it must be 65535 at most');
  const { stderr } = await commandsOf(d, community).attempt('invite', 'create', '--max-uses', 'many');
  expect(stderr).toContain('Give a whole number');
});
