import fc from 'fast-check';
import { expect, test } from 'vitest';
import { useDeployment } from '../support/acceptance.ts';
import { team } from '../workspace/team.ts';
import { type Access, type Actor, AgentModel, ROOMS } from './agent-model.ts';
import type { Pick } from './authority-steps.ts';
import { SEED, TIMES } from './pool.ts';

const FIRST_SEED = Number(process.env.FUZZ_SEED ?? SEED);
const STORIES = 2 * TIMES;
const STEPS = 40;

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

async function play(seed: number, story: string[]): Promise<void> {
  const dice = fc.sample(fc.nat(), { seed, numRuns: STEPS * 10, unbiased: true });
  const pick: Pick = (items) => items[(dice.pop() as number) % items.length];
  const {
    owner: admin,
    ann: host,
    bob: owner,
    stranger: agent,
  } = await team(deployment, seed % 2 ? 'members' : 'open');
  const [model, people] = [new AgentModel(), { admin, host, owner }];
  for (const room of ROOMS) {
    await host.create(
      room,
      Object.entries(model.flags[room]).flatMap(([flag, on]) => (on ? [[flag]] : [])),
    );
    await host.postIn(room, 9);
  }
  const { code } = await owner.call('createinvite', { class: 'agent', kinds: [9] });
  await agent.post(28_934, [['claim', code]]);

  const byHost = (key: string, channel: string, role?: string) =>
    role ? host.rpc('addgrant', key, role, { channel }) : host.rpc('revokegrant', key, { channel });
  const steps = {
    async set(actor: Actor) {
      const levels = ROOMS.map(() => pick(['read', 'write', 'none']));
      const at = (level: string) => ROOMS.filter((_, i) => levels[i] === level);
      const access: Access = pick([true, true, true, false]) ? { read: at('read'), write: at('write') } : null;
      // An admin's word is final, so it comes late.
      const by = actor === 'admin' && story.length < STEPS * 0.7 ? 'owner' : actor;
      return [{ by, access }, model.set(by, access), await people[by].rpc('setagent', agent.pubkey, { access })];
    },
    async moveOwner() {
      const [room, role] = [pick(ROOMS), pick(['member', 'member', 'guest', undefined] as const)];
      if (role) model.owner.set(room, role);
      else model.owner.delete(room);
      return [{ room, role }, true, await byHost(owner.pubkey, room, role)];
    },
    async moveAgent() {
      const [room, role] = [pick(ROOMS), pick(['bot', 'bot', 'guest', undefined] as const)];
      return [{ room, role }, model.host(room, role), await byHost(agent.pubkey, room, role)];
    },
    async switch(actor: Actor) {
      const stop = pick(model.stoppedBy ? [false, false, true] : [true, false]);
      const by = model.stoppedBy ? pick(['owner', 'admin'] as const) : actor;
      return [
        { by, stop },
        model.switch(by, stop),
        await people[by].rpc(stop ? 'stopagent' : 'resumeagent', agent.pubkey),
      ];
    },
  };
  while (story.length < STEPS) {
    const usual = ['set', 'set', 'set', 'moveOwner', 'moveOwner', 'moveOwner', 'moveAgent', 'switch'] as const;
    const name = pick(model.stoppedBy ? (['switch', 'switch', 'set'] as const) : usual);
    const [asked, allowed, { error }] = await steps[name](pick(['owner', 'owner', 'admin', 'admin', 'host']));
    story.push(`${name} ${JSON.stringify(asked)}: ${error ?? ''}`);
    expect(error === undefined, 'whether the relay allows it').toBe(allowed);

    const { status, json } = await agent.http('/query', [{ kinds: [9], authors: [host.pubkey] }]);
    const read = ROOMS.filter((room) => status === 200 && json.some(({ tags }) => tags[0][1] === room));
    const posts = await Promise.all(ROOMS.map((room) => agent.http('/events', agent.sign(9, [['h', room]]))));
    expect({ read, write: ROOMS.filter((_, i) => posts[i].json.accepted) }).toEqual({
      read: ROOMS.filter((room) => model.can('read', room)),
      write: ROOMS.filter((room) => model.can('write', room)),
    });
  }
}

test.for(Array.from({ length: STORIES }, (_, n) => FIRST_SEED + n))(
  "a member's agent can do what its grant names, and never more than its owner: seed %i",
  async (seed) => {
    const story: string[] = [];
    await play(seed, story).catch((error) => {
      error.message += `\nSeed ${seed}:\n${story.join('\n')}`;
      throw error;
    });
  },
);
