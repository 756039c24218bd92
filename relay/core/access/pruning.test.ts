import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Channel, newChannel } from '../../../schema/channel.ts';
import type { Community, Mode } from '../../../schema/community.ts';
import { COMMUNITY, type Grant, type Role } from '../../../schema/grants.ts';
import type { Limits } from '../../../schema/limits.ts';
import type { AccessDelta } from '../../../schema/workspace.ts';
import { type Action, can, canUpload, roleIn } from './can.ts';
import { AccessView } from './view.ts';

const KEYS = ['a', 'b', 'c'];
const SELF = 'relay';
const ACTIONS: Action[] = ['read', 'write', 'find', 'moderate', 'manage', 'own'];
const WIDE: Role[] = [
  'owner',
  'admin',
  'moderator',
  'member',
  'member',
  'agent',
  'agent',
  'app',
  'guest',
  'removed',
  'removed',
];
const BARS: Role[] = ['banned', 'unbanned', 'timed-out', 'timeout-ended'];
const NARROW: Role[] = ['owner', 'moderator', 'member', 'member', 'guest', 'removed'];
const CHANNELS = [
  newChannel(1, 'private', { private: true, restricted: true }),
  newChannel(2, 'huddle', { private: true, huddleOf: 1 }),
  newChannel(3, 'open'),
];

const sometimes = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 2, nil: undefined });
const act = fc.record({
  subject: fc.constantFrom(...KEYS),
  other: fc.constantFrom(...KEYS),
  granter: fc.constantFrom(...KEYS, SELF, 'operator'),
  scope: fc.constantFrom(0, 0, 1, 1, 2, 3),
  role: fc.nat(),
  startsIn: sometimes(fc.nat(5)),
  lasts: sometimes(fc.integer({ min: 1, max: 5 })),
  admits: fc.boolean(),
  rests: fc.nat(4),
});
const step = fc.record({
  acts: fc.array(act, { maxLength: 2 }),
  mode: fc.constantFrom<Mode>('members', 'members', 'open'),
  deletes: fc.nat(100),
});

const deltaOf = (mode: Mode, began: number, seq: number, grants: Grant[], channels: Channel[]) =>
  ({
    community: { mode, state: 'active', hosts: [], self: SELF, settings: {} } as unknown as Community,
    ...{ began, seq, epoch: began, grants, channels, marks: [] },
  }) as unknown as AccessDelta;

function answers(view: AccessView) {
  const channels = view.channels.filter(({ deleted }) => !deleted);
  return KEYS.map((key) => {
    const { class: participant, role, ban, timeout } = view.standing(key);
    const rulings = [undefined, ...view.channels].flatMap((channel) =>
      ACTIONS.map((action) => can(view, key, action, channel)),
    );
    const scopes = [COMMUNITY, ...channels.map(({ number }) => number)];
    return [
      participant,
      [role, ban, timeout, ...scopes.flatMap((scope) => [roleIn(view, key, scope), ...view.upcoming(key, scope)])].map(
        (row) => row?.seq,
      ),
      [...rulings, canUpload(view, key)].map(({ refusal }) => refusal?.message),
    ].join();
  });
}

test('a view that forgets, and one loaded from what it saved, answer as a full one does under any history', async () => {
  let [recorded, held] = [0, 0];
  const history = fc.array(step, { minLength: 40, maxLength: 40 });
  const alike = fc.asyncProperty(history, fc.nat(39), async (steps, savedAt) => {
    const first = deltaOf('members', 0, 0, [], CHANNELS);
    const [pruned, full] = [true, false].map((forgets) => new AccessView(first, {} as Limits, forgets));
    let [seq, toLoad]: [number, Grant[]] = [0, []];
    for (const [n, { acts, mode, deletes }] of steps.entries()) {
      const time = n + 1;
      const grants = acts.map(({ subject, other, granter, scope, startsIn = 0, lasts, admits, rests, role: die }) => {
        const roles = scope === COMMUNITY ? [...WIDE, ...BARS] : NARROW;
        const role = roles[die % roles.length];
        const ending = ['removed', 'unbanned', 'timeout-ended'].includes(role);
        const since = time + (ending || BARS.includes(role) ? 0 : startsIn);
        const sponsor = role === 'agent' || (scope > 0 && !ending && rests === 0) ? other : null;
        const until = lasts && !ending ? since + lasts : null;
        return {
          seq: ++seq,
          subject,
          scope,
          role,
          granter,
          since,
          until,
          sponsor,
          admits: admits && scope > 0 && !ending,
        } as Grant;
      });
      const delta = deltaOf(
        mode,
        time,
        seq,
        grants,
        CHANNELS[deletes] ? [{ ...CHANNELS[deletes], deleted: true }] : [],
      );
      for (const view of [pruned, full]) view.apply(delta);
      toLoad = n === savedAt ? [...pruned.rows()].sort((a, b) => a.seq - b.seq) : [...toLoad, ...grants];
      const saved = { ...deltaOf(mode, time, seq, toLoad, [...full.channels]), candidates: toLoad.length };
      const loaded = await AccessView.load(saved, {} as Limits, async () => {}, 1 + (n % 7));
      expect(loaded.ends, `at ${time}`).toBe(new AccessView(saved, {} as Limits).ends);
      expect(loaded.forgotten).toBe(toLoad.length - loaded.size);
      const owed = answers(full);
      expect([answers(pruned), answers(loaded)], `at ${time}`).toEqual([owed, owed]);
    }
    [recorded, held] = [recorded + full.size, held + pruned.size];
  });
  await fc.assert(alike, {
    seed: Number(process.env.FUZZ_SEED ?? 1),
    numRuns: 60 * Number(process.env.FUZZ_TIMES ?? 1),
    unbiased: true,
  });
  expect(held).toBeLessThan(recorded / 2);
}, 600_000);

test('those who left, expired or were in a deleted channel leave nothing behind', () => {
  const row = (seq: number, subject: string, scope: number, role: Role, until: number | null = null) =>
    ({ seq, subject, scope, role, granter: subject, since: 1, until, admits: scope > 0 }) as Grant;
  const rows = [row(1, 'left', 1, 'owner'), row(2, 'expired', 1, 'member', 5), row(3, 'deleted', 3, 'member')];
  const view = new AccessView(
    deltaOf('open', 1, 5, [...rows, row(4, 'out', 0, 'member'), row(5, 'out', 1, 'member')], CHANNELS),
    {} as Limits,
  );
  const removals = [row(6, 'left', 1, 'removed'), row(7, 'out', 0, 'removed')];
  view.apply(deltaOf('open', 5, 7, removals, [{ ...CHANNELS[2], deleted: true }]));
  const sets = [undefined, 0, 1, 3].map((scope) => view.subjectsOf(scope)).concat(view.holdersOf(1, 'owner'));
  expect([view.size, ...sets.flatMap((keys) => [...keys])]).toEqual([0]);
});
