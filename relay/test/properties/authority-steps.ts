import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import type { Tag } from '../../../schema/event.ts';
import { newFile, run } from '../backup/support.ts';
import type { Key } from '../support/keys.ts';
import { AT_LARGE, height, type Model, type Row } from './access-model.ts';
import { seconds } from './access-steps.ts';
import { type Issued, type Memory, ROOMS, type Society } from './authority-world.ts';

/** Picks one, by the story's seeded dice. */
export type Pick = <T>(items: readonly T[]) => T;

/** What a step is about. The actor is mostly someone with power there, and the subject often the actor. */
export interface Cast {
  actor: Key;
  subject: string;
  place: string;
  reason: string;
  pick: Pick;
}

/** What was asked, whether the reference allows it, and what the relay answered. */
type Outcome = [asked: object, allowed: boolean, answer: { ok?: boolean; error?: string; message?: string }];
type Action = (society: Society, cast: Cast) => Promise<Outcome | undefined>;

const KINDS = [9, 9000, 9001, 9002, 9009, 9021, 9022, 9030, 9031, 9032, 9040, 9041, 9042, 9043, 28_934, 28_936];

const tagIf = (name: string, value: unknown): Tag[] => (value ? [[name, `${value}`]] : []);

function datesOf({ authority: { dates } }: Society, pick: Pick): { since?: number; until?: number } {
  const [since, until] = [pick(dates), pick(dates)];
  return pick([{}, {}, {}, { since }, { until }, { until }, { since, until }]);
}

const restriction =
  (list: 'bans' | 'timeouts', start: number): Action =>
  async (society, { actor, subject, pick }) => {
    const { authority, model } = society;
    const [barred] = [...model[list]].find(([, end]) => end > 0) ?? [];
    const end = barred ? 0 : pick(list === 'bans' ? [...authority.dates, Infinity] : authority.dates);
    const key = barred ?? subject;
    const tags = [['p', key], ...tagIf('expiration', end < Infinity && seconds(end))];
    const answer = await society.send(actor, barred ? start + 1 : start, tags);
    return [{ key, end }, authority.restrict(actor.pubkey, key, list, end), answer];
  };

/** A channel's own code admits by its creator's right at the time, and undoes nothing that was decided since. */
function useRoomCode(
  { authority, model }: Society,
  key: string,
  { creator, invite, room: place = '' }: Issued,
  reason: string,
) {
  if (model.roleIn(key, place) || !authority.mayAdmit(creator, place) || model.removedAfter(invite, key, place))
    return false;
  const letsIn = model.mode === 'members' && !model.role(key) && authority.power(creator, AT_LARGE) >= height('admin');
  if (model.isSilenced(key) || !(letsIn || model.enters(key))) return false;
  const row = authority.bound(
    creator,
    { key, place, role: 'member', until: invite.until, letsIn, taken: true },
    reason,
  );
  if (row) model.grant(row);
  return row !== undefined;
}

export const ACTIONS = {
  async grant(society, { actor, subject: key, place, reason, pick }) {
    const role = pick(['guest', 'member', 'member', 'moderator', 'admin', 'admin', 'owner']);
    const row: Row = { key, place, role, ...datesOf(society, pick) };
    const [since, until] = [seconds(row.since), seconds(row.until)];
    const byCommand = !since && (place || !until) && pick([true, false]);
    const tags = [['p', key], ['role', role], ...tagIf('h', place), ...tagIf('until', until)];
    const answer = byCommand
      ? await society.send(actor, place ? 9000 : 9032, tags, reason)
      : await society.rpc(actor, 'addgrant', key, role, {
          channel: place || undefined,
          since,
          until,
          justification: reason,
        });
    return [row, society.authority.give(actor.pubkey, row, reason), answer];
  },
  async makeAgent(society, { actor, subject }) {
    if (society.memory.invites.some(({ invite }) => invite.role === 'agent')) return;
    const answer = await society.rpc(actor, 'addgrant', subject, 'agent', { owner: actor.pubkey, kinds: KINDS });
    return [{ subject }, false, answer];
  },
  async installApp(society, { actor, subject: key, pick }) {
    const { model, authority } = society;
    if (model.role(key) || model.upcoming(key, AT_LARGE).length > 0) return;
    const until = pick([undefined, ...authority.dates]);
    const answer = await society.rpc(actor, 'installapp', key, { kinds: KINDS, until: seconds(until) ?? null });
    return [{ key, until }, authority.give(actor.pubkey, { key, place: AT_LARGE, role: 'app', until }, ''), answer];
  },
  async remove(society, { actor, subject, place, pick }) {
    const leaving = actor.pubkey === subject;
    if (leaving && !society.model.roleIn(subject, place)) return;
    const kind = leaving ? (place ? 9022 : 28_936) : place ? 9001 : 9031;
    const answer = pick([true, false])
      ? await society.send(actor, kind, [['p', subject], ...tagIf('h', place)])
      : await society.rpc(actor, 'revokegrant', subject, { channel: place || undefined });
    return [{ subject, place }, society.authority.remove(actor.pubkey, subject, place), answer];
  },
  async removeAllOwners(society, { actor, place }) {
    const owners = society.people.filter(({ pubkey }) => society.model.roleIn(pubkey, place) === 'owner');
    if (owners.length < 2) return;
    const named = owners.map(({ pubkey }) => ['p', pubkey]);
    return [{ place }, false, await society.send(actor, place ? 9001 : 9031, [...named, ...tagIf('h', place)])];
  },
  ban: restriction('bans', 9040),
  timeout: restriction('timeouts', 9042),
  async invite(society, { actor, place, reason, pick }) {
    const { authority, model } = society;
    const role = pick(['member', 'member', 'guest', 'agent'] as const);
    const [until, places] = [
      pick([undefined, undefined, ...authority.dates]),
      place && role !== 'agent' ? [place] : [],
    ];
    // agents.test.ts has the model for an agent that a member adds.
    if (role === 'agent' && model.isMember(actor.pubkey) && authority.power(actor.pubkey, AT_LARGE) < height('admin'))
      return;
    const kinds = role === 'agent' ? KINDS : undefined;
    const terms = { class: role, channels: places, until: seconds(until), kinds, justification: reason };
    const answer = await society.rpc(actor, 'createinvite', terms);
    const invite = model.invite({ role, places, until, uses: Infinity });
    if (answer.result) society.memory.invites.push({ code: answer.result.code, creator: actor.pubkey, reason, invite });
    return [invite, authority.power(actor.pubkey, AT_LARGE) >= height('admin'), answer];
  },
  async inviteToRoom(society, { actor, place, pick }) {
    const { authority, model } = society;
    const [room, code, until] = [place || pick(ROOMS), randomUUID(), pick([undefined, undefined, ...authority.dates])];
    const answer = await society.send(actor, 9009, [['h', room], ['code', code], ...tagIf('until', seconds(until))]);
    const invite = model.invite({ role: 'member', places: [room], until, uses: Infinity });
    if (answer.ok) society.memory.invites.push({ code, creator: actor.pubkey, reason: '', invite, room });
    return [invite, authority.mayAdmit(actor.pubkey, room), answer];
  },
  async claim(society, { subject: key, reason, pick }) {
    const { authority, model, memory, people } = society;
    const isProgram = height(model.current(key, AT_LARGE)?.role) === height('app');
    const usable = memory.invites.filter(({ invite }) => model.mayTry(key, invite) && !isProgram);
    if (usable.length === 0) return;
    const issued = pick(usable);
    const { code, creator, invite, room } = issued;
    const claimant = people.find(({ pubkey }) => pubkey === key) as Key;
    const asked = { key, creator, room, invite };
    if (room) {
      const answer = await society.send(
        claimant,
        9021,
        [
          ['h', room],
          ['code', code],
        ],
        reason,
      );
      return [asked, useRoomCode(society, key, issued, reason), answer];
    }
    const { message } = await society.send(claimant, 28_934, [['claim', code]], reason);
    const agent = invite.role === 'agent' && { owner: creator, kinds: KINDS };
    const bound = (row: Row) => authority.bound(creator, { ...row, ...agent }, issued.reason || reason);
    const allowed = authority.power(creator, AT_LARGE) >= height('admin') && model.claim(key, invite, bound);
    return [asked, allowed, { ok: message.startsWith('info: welcome'), message }];
  },
  async edit(society, { actor, place, reason, pick }) {
    const [room, flag] = [place || pick(ROOMS), pick(['private', 'private', 'public', undefined, undefined])];
    const answer = await society.send(actor, 9002, [['h', room], ['name', room], ...(flag ? [[flag]] : [])], reason);
    const allowed = society.authority.mayEdit(actor.pubkey, room, flag === 'public', reason);
    if (allowed && flag) society.model.rooms.set(room, { private: flag === 'private' });
    return [{ room, flag }, allowed, answer];
  },
  /** Whatever became of a command, it does nothing the second time. The checks after the step show that. */
  async replay(society, { pick }) {
    const commands = society.memory.commands.filter(({ kind }) => kind < 10_000);
    for (let n = 0; n < 3 && commands.length > 0; n++) await society.publish(pick(commands));
    return [{}, true, {}];
  },
} satisfies Record<string, Action>;

/** An import is history. Even an owner's commands in it change nobody's access. */
export async function importCommands(society: Society): Promise<void> {
  const { people, memory, deployment, host } = society;
  const unsent = people.flatMap((key) =>
    ROOMS.flatMap((room) => [
      key.sign({
        kind: 9000,
        tags: [
          ['h', room],
          ['p', people[5].pubkey, 'owner'],
        ],
      }),
      key.sign({ kind: 9002, tags: [['h', room], ['public']] }),
      key.sign({
        kind: 9032,
        tags: [
          ['p', people[5].pubkey],
          ['role', 'owner'],
        ],
      }),
    ]),
  );
  const lines = [...memory.commands, ...unsent].map((event) => JSON.stringify(event)).join('\n');
  const { stdout, stderr } = await deployment.meridian(['import', '--host', host, '--json'], lines);
  expect(JSON.parse(stdout).stored, stderr).toBeGreaterThan(0);
}

/** Takes a backup, and returns how to go on from it under a new host. */
export async function backUp(society: Society): Promise<() => Promise<void>> {
  const { env } = society.deployment;
  const file = newFile();
  await run(env, 'backup', '--host', society.host, file);
  const kept: [Model, Memory] = [society.model.fork(), structuredClone(society.memory)];
  return async () => {
    const host = `${randomUUID()}.test`;
    await run(env, 'restore', file, '--host', host);
    [society.authority.model, society.memory] = kept;
    await society.moveTo(host);
  };
}
