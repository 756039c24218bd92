import fc from 'fast-check';
import { expect } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import type { Key } from '../support/keys.ts';
import { operatorOf } from '../support/operator.ts';
import { AT_LARGE, type Mode, type Post, type Row } from './access-model.ts';
import { CHANNELS, type World } from './access-world.ts';

export const MODES: Mode[] = ['members', 'curated', 'open'];
export const HOUR = 3_600_000;

export interface Step {
  action: keyof typeof ACTIONS;
  who: number;
  channel: string;
  /** Free numbers, for the action's own choices. */
  dice: number[];
}

/** `edge` is the moment at which this round's dated grants start or end. */
type Action = (world: World, step: Step, edge: number) => Promise<string | undefined>;

const pick = <T>(items: readonly T[], die: number): T => items[die % items.length];
export const seconds = (ms?: number) => ms && ms / 1000;
const isGone = ({ model }: World, place: string) => model.rooms.get(place)?.deleted;

function datesOf(die: number, edge: number): Pick<Row, 'since' | 'until'> {
  const later = edge + HOUR;
  const dated = [{ until: edge }, { since: edge }, { since: edge, until: later }, { until: later }, { since: later }];
  return pick([{}, {}, { until: edge }, ...dated], die);
}

function subjectOf(world: World, { who }: Step): string {
  const { pubkey } = world.people[who];
  world.known.add(pubkey);
  return pubkey;
}

/** Often the owner of an agent, since that reaches a key that the act does not name. */
function victimOf(world: World, step: Step): string {
  const owners = world.people.filter(({ pubkey }) => world.model.ownsAgent(pubkey));
  return owners.length > 0 && step.dice[2] % 3 > 0 ? owners[0].pubkey : subjectOf(world, step);
}

async function grant(world: World, row: Row): Promise<string> {
  const { key, place, role, since, until, owner, kinds } = row;
  const terms = { channel: place || undefined, since: seconds(since), until: seconds(until), owner, kinds };
  if (owner) {
    // Only the operator makes a key an agent without its consent. The relay hears of it before its next answer.
    await (await operatorOf(world.deployment, world.community)).operate('addgrant', key, role, terms);
    await world.manage('listbannedpubkeys');
  } else await world.manage('addgrant', key, role, terms);
  world.model.grant(row);
  return JSON.stringify({ ...row, key: undefined, owner: owner && world.name(owner) });
}

/** Sends an event, by socket or HTTP, and expects it to be taken exactly if the model allows. */
async function write(world: World, key: Key, place: string, template: Parameters<Key['sign']>[0], die: number) {
  const event = key.sign(template);
  const post: Post = { id: event.id, author: key.pubkey, kind: event.kind, place };
  const allowed = world.model.accepts(post);
  const { ok, message } =
    die % 4 === 0
      ? await world.community
          .call('/events', { body: event, as: key })
          .then(({ json }) => ({ ok: json.accepted === true, message: json.message ?? json.error }))
      : await world.clientOf(key).publish(event);
  const label = `${world.name(key.pubkey)} writes kind ${event.kind} in "${place}": ${message}`;
  expect(ok && message === '', label).toBe(allowed);
  if (!ok) expect(message).toMatch(/^(restricted|blocked): .|^relay_membership_required$/);
  if (allowed && event.kind === 0)
    world.model.posts = world.model.posts.filter(({ kind, author }) => kind !== 0 || author !== key.pubkey);
  if (allowed) world.stored(post);
  return { ok, label };
}

const restriction =
  (start: number, end: number, list: 'bans' | 'timeouts'): Action =>
  async (world, step) => {
    const ends = world.model[list];
    const key = ends.size > 0 && step.dice[0] % 3 > 0 ? [...ends.keys()][0] : victimOf(world, step);
    const until = nowSeconds() + HOUR / 2000;
    const lifting = ends.delete(key);
    await world.command(lifting ? end : start, [['p', key], ...(lifting ? [] : [['expiration', `${until}`]])]);
    if (!lifting) ends.set(key, until * 1000);
    return `${lifting ? 'lifted for' : 'set on'} ${world.name(key)}`;
  };

export const ACTIONS = {
  role(world, step, edge) {
    const role = pick(['member', 'member', 'guest', 'moderator'], step.dice[0]);
    return grant(world, { key: subjectOf(world, step), place: AT_LARGE, role, ...datesOf(step.dice[1], edge) });
  },
  async agent(world, step, edge) {
    const owner = subjectOf(world, { ...step, who: (step.who + 1 + (step.dice[0] % 3)) % 4 });
    if (!world.model.isMember(owner)) {
      await grant(world, { key: owner, place: AT_LARGE, role: 'member', until: step.dice[0] % 2 ? edge : undefined });
      await world.checkLive();
    }
    const terms = { owner, kinds: pick([[9], [9, 7], [0, 1, 11]], step.dice[2]), ...datesOf(step.dice[1], edge) };
    return grant(world, { key: subjectOf(world, step), place: AT_LARGE, role: 'agent', ...terms });
  },
  async channelRole(world, step, edge) {
    if (isGone(world, step.channel)) return;
    const role = pick(['member', 'member', 'bot', 'guest', 'moderator'], step.dice[0]);
    return grant(world, { key: subjectOf(world, step), place: step.channel, role, ...datesOf(step.dice[1], edge) });
  },
  async add(world, step) {
    const place = step.dice[0] % 3 === 0 ? AT_LARGE : step.channel;
    if (isGone(world, place)) return;
    const key = subjectOf(world, step);
    if (place === AT_LARGE) await world.command(9030, [['p', key]]);
    else
      await world.command(9000, [
        ['h', place],
        ['p', key, 'member'],
      ]);
    if (place !== AT_LARGE || !world.model.isMember(key)) world.model.grant({ key, place, role: 'member' });
    return `to "${place}"`;
  },
  async remove(world, step) {
    const place = step.dice[0] % 2 === 0 ? AT_LARGE : step.channel;
    if (isGone(world, place)) return;
    const key = victimOf(world, step);
    if (step.dice[1] % 2) await world.manage('revokegrant', key, { channel: place || undefined });
    else if (place === AT_LARGE) await world.command(9031, [['p', key]]);
    else
      await world.command(9001, [
        ['h', place],
        ['p', key],
      ]);
    world.model.remove(key, place);
    return `from "${place}"`;
  },
  ban: restriction(9040, 9041, 'bans'),
  timeout: restriction(9042, 9043, 'timeouts'),
  async invite(world, { dice, channel }, edge) {
    const role = pick(['member', 'guest'] as const, dice[0]);
    const places = isGone(world, channel) ? [] : [channel];
    const [until, uses] = [pick([undefined, undefined, edge, edge + HOUR], dice[1]), pick([1, 9, 9], dice[2])];
    const terms = { class: role, channels: places, until: seconds(until), max_uses: uses };
    const { code } = await world.manage('createinvite', terms);
    world.invites.push([code, world.model.invite({ role, places, until, uses })]);
    return JSON.stringify(terms);
  },
  async claim(world, { who, dice }) {
    const key = world.people[who];
    const usable = world.invites.filter(([, invite]) => world.model.mayTry(key.pubkey, invite));
    if (usable.length === 0) return;
    const [code, invite] = pick(usable, dice[0]);
    const event = key.sign({ kind: 28934, tags: [['-'], ['claim', code]] });
    const { message } = await world.clientOf(key).publish(event);
    const { uses } = invite;
    world.model.claim(key.pubkey, invite);
    const joined = invite.uses < uses;
    expect(message.startsWith('info: welcome'), message).toBe(joined);
    if (joined) world.commands.push([world.clientOf(key), event]);
    if (joined) world.known.add(key.pubkey);
    return `${JSON.stringify(invite)}: ${message}`;
  },
  async replay(world, { dice }) {
    for (const die of dice) {
      const [client, event] = pick(world.commands, die);
      expect((await client.publish(event)).message).toMatch(/^duplicate: |this agent may not/);
    }
    return '';
  },
  async flags(world, { channel, dice }) {
    if (isGone(world, channel)) return;
    const flags = ['private', 'restricted', 'hidden'].filter((_, i) => dice[i] % 2);
    await world.command(9002, [['h', channel], ['name', channel], ['public'], ...flags.map((flag) => [flag])]);
    world.model.rooms.set(channel, Object.fromEntries(flags.map((flag) => [flag, true])));
    return `${channel}: ${flags}`;
  },
  async deleteChannel(world, { channel }) {
    if (CHANNELS.some((id) => isGone(world, id))) return;
    await world.command(9008, [['h', channel]]);
    world.model.rooms.set(channel, { deleted: true });
    return channel;
  },
  async mode(world, { dice }) {
    const mode = world.model.mode === 'members' || dice[1] % 3 === 0 ? pick(MODES, dice[0]) : 'members';
    await world.deployment.store.directory.change(world.community.id, () => ({ mode }));
    // The relay hears of another process's change at its next poll, or before it answers a management call.
    await world.manage('listbannedpubkeys');
    world.model.mode = mode;
    return mode;
  },
  async post(world, { who, channel, dice }) {
    const key = dice[2] % 5 === 0 ? world.community.owner : world.people[who];
    const kind = pick([9, 9, 9, 11, 1, 0], dice[0]);
    const place = kind > 1 ? channel : AT_LARGE;
    // A profile has to be newer than the one that it replaces.
    const created_at = nowSeconds() + (kind === 0 ? world.published.length : 0);
    return (await write(world, key, place, { kind, created_at, tags: place ? [['h', place]] : [] }, dice[1])).label;
  },
  async react(world, { who, dice }) {
    const targets = world.model.posts.filter(({ kind, place }) => kind !== 5 && !isGone(world, place));
    if (targets.length === 0) return;
    const { id, place } = pick(targets, dice[0]);
    return (await write(world, world.people[who], place, { kind: 7, tags: [['e', id]] }, dice[1])).label;
  },
  async delete(world, { who, dice }) {
    const { model } = world;
    const key = world.people[who];
    const own = model.posts.filter(
      ({ kind, place, author }) => author === key.pubkey && kind !== 5 && !isGone(world, place),
    );
    if (own.length === 0) return;
    const target = pick(own, dice[0]);
    const { ok, label } = await write(world, key, target.place, { kind: 5, tags: [['e', target.id]] }, dice[1]);
    // People can take back what they said after they have lost the right to say more.
    expect(ok, label).toBe(model.mode !== 'members' || world.known.has(key.pubkey));
    if (ok) model.posts = model.posts.filter((post) => post !== target);
    return label;
  },
} satisfies Record<string, Action>;

function steps(weights: Partial<Record<Step['action'], number>>, count: number): fc.Arbitrary<Step[]> {
  const names = Object.entries(weights).flatMap(([name, weight]) => Array<Step['action']>(weight).fill(name as never));
  const step = fc.record({
    action: fc.constantFrom(...names),
    who: fc.nat(3),
    channel: fc.constantFrom(...CHANNELS),
    dice: fc.array(fc.nat(9999), { minLength: 3, maxLength: 3 }),
  });
  return fc.array(step, { minLength: count, maxLength: count });
}

/** The steps before a round's edge, which may be dated by it, and those after. */
export const round = fc.record({
  before: steps({ role: 4, agent: 2, channelRole: 5, remove: 2, invite: 2, claim: 2, post: 2 }, 3),
  after: steps(
    {
      post: 16,
      react: 5,
      delete: 4,
      add: 3,
      remove: 4,
      claim: 5,
      replay: 2,
      flags: 3,
      mode: 3,
      ban: 2,
      timeout: 1,
      deleteChannel: 1,
    },
    8,
  ),
});
