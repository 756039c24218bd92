// Links and shares among the stories of authority.test.ts. The reference says who may make one, and how long it stands.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ALLOW, mockPeer, soon } from '../links/support.ts';
import { useDeployment } from '../support/acceptance.ts';
import type { Deployment } from '../support/deployment.ts';
import { idsOf, type Key, newKey } from '../support/keys.ts';
import { withPatchedBuild } from '../support/patched.ts';
import { startRelay } from '../support/relay-process.ts';
import { AT_LARGE, height } from './access-model.ts';
import { ACTIONS, type Cast, type Pick } from './authority-steps.ts';
import { ROOMS, Society } from './authority-world.ts';
import { SEED, TIMES } from './pool.ts';

const FIRST_SEED = Number(process.env.FUZZ_SEED ?? SEED);
const STORIES = 2 * TIMES;
/** The founder begins each story so, in one room. Chance alone may never take a link's right away. */
const OPENING = 'link share enter link share commandFromPeer leave resume enter resume end'.split(' ');
const STEPS = OPENING.length + (TIMES > 1 ? 20 : 6);

const deployment = useDeployment('auto', { ...ALLOW, MERIDIAN_CONSUMERS: 'none' });

/** A link that pushes a room, or a share of one. */
interface Tie {
  id: string;
  room: string;
  author: string;
  stands: boolean;
  far: Awaited<ReturnType<typeof mockPeer>>;
}

class LinkedSociety extends Society {
  readonly links: (Tie & { due: string[] })[] = [];
  readonly shares: Tie[] = [];
  readonly posted = new Map(ROOMS.map((room) => [room, [] as string[]]));

  owns(key: string): boolean {
    return this.authority.power(key, AT_LARGE) === height('owner');
  }

  mayTie(key: string, room: string): boolean {
    return this.owns(key) && this.model.can(key, 'read', room);
  }

  /** The reference for roles knows only the six people. `checkShares` judges the peers' grants. */
  override async rpc(as: Key, method: string, ...params: unknown[]) {
    const answer = await super.rpc(as, method, ...params);
    if (method !== 'listgrants' || !answer.result) return answer;
    return {
      result: answer.result.filter(({ subject }) => !this.shares.some(({ far }) => far.key.pubkey === subject)),
    };
  }

  async expectStates(method: string, ties: Tie[], stopped: string): Promise<void> {
    const owner = this.people.find(({ pubkey }) => this.owns(pubkey));
    const expected = ties.map(({ id, stands }) => ({ id, state: stands ? 'live' : stopped }));
    await soon(async () => expect((await this.rpc(owner, method)).result).toMatchObject(expected));
  }

  /** Someone writes in each room. A link has sent exactly what was there while its author had the right to it. */
  async checkLinks(): Promise<void> {
    for (const link of this.links) link.stands &&= this.mayTie(link.author, link.room);
    for (const [room, ids] of this.posted) {
      const writer = this.people.find(({ pubkey }) =>
        this.model.accepts({ id: '', author: pubkey, kind: 11, place: room }),
      );
      const event = writer?.sign({ kind: 11, tags: [['h', room]], content: `${this.story.length} ${ids.length}` });
      if (event && (await this.publish(event)).ok) ids.push(event.id);
    }
    for (const link of this.links) {
      if (link.stands) link.due = [...this.posted.get(link.room)];
      await soon(() => expect(idsOf(link.far.taken)).toEqual(expect.arrayContaining(link.due)));
      expect(new Set(idsOf(link.far.taken)), `what the link ${link.id} has sent`).toEqual(new Set(link.due));
    }
    await this.expectStates('listlinks', this.links, 'paused');
  }

  /** A peer reads its room while its share stands, and otherwise what any stranger does. It never writes. */
  async checkShares(): Promise<void> {
    await this.expectStates('listshares', this.shares, 'ended');
    for (const { far, room, stands } of this.shares) {
      const { status, json } = await this.http(far.key, '/query', [{ kinds: [9] }]);
      const read = new Set(status === 200 ? json.map(({ tags }) => tags[0][1]) : []);
      const allowed = ROOMS.filter((place) => (stands && place === room) || this.model.can(undefined, 'read', place));
      expect(read, 'what a peer reads').toEqual(new Set(allowed));
      if (stands) expect((await this.http(far.key, '/events', far.key.sign({ kind: 0 }))).text).toContain('restricted');
    }
  }
}

const TIES = {
  async link(society: LinkedSociety, { actor, pick }: Cast) {
    const [room, far] = [pick(ROOMS), await mockPeer(society.host)];
    const terms = { direction: 'push', filter: { kinds: [11], '#h': [room] }, gated: [`channel:${room}`] };
    const answer = await society.rpc(actor, 'addlink', far.url, terms);
    if (answer.result)
      society.links.push({ id: answer.result.id, room, author: actor.pubkey, stands: true, far, due: [] });
    return [{ room }, society.mayTie(actor.pubkey, room), answer];
  },
  async resume(society: LinkedSociety, { actor, pick }: Cast) {
    const link = pick([undefined, ...society.links]);
    if (!link) return;
    const allowed = society.mayTie(actor.pubkey, link.room);
    if (allowed) Object.assign(link, { author: actor.pubkey, stands: true });
    return [{ id: link.id }, allowed, await society.rpc(actor, 'resumelink', link.id)];
  },
  async share(society: LinkedSociety, { actor, pick }: Cast) {
    const [room, far] = [pick(ROOMS), await mockPeer(society.host, newKey())];
    const answer = await society.rpc(actor, 'offershare', room, far.url);
    if (answer.result) society.shares.push({ id: answer.result.id, room, author: actor.pubkey, stands: true, far });
    return [{ room }, society.mayTie(actor.pubkey, room), answer];
  },
  async end(society: LinkedSociety, { actor, pick }: Cast) {
    const share = pick([undefined, ...society.shares]);
    if (!share) return;
    share.stands &&= !society.owns(actor.pubkey);
    return [{ id: share.id }, society.owns(actor.pubkey), await society.rpc(actor, 'endshare', share.id)];
  },
  /** A peer sends every command that was ever given here, and new ones that the people signed for some other relay. */
  async commandFromPeer(society: LinkedSociety, { actor, subject }: Cast) {
    for (const { far, room } of society.shares.filter(({ stands }) => stands)) {
      const tags = [['h', room], ['p', subject, 'owner'], ['role', 'owner'], ['public']];
      const last = newKey().sign({ kind: 12, tags: [['h', room]] });
      far.send(
        ...society.memory.commands,
        ...[9000, 9001, 9002, 9008, 9032, 9040].map((kind) => actor.sign({ kind, tags })),
        last,
      );
      await soon(async () =>
        expect((await society.http(far.key, '/query', [{ ids: [last.id] }])).json).toEqual([last]),
      );
    }
    return [{ subject }, true, {}];
  },
  /** An owner takes a place in a room, so that there is someone who may tie it. */
  async enter(society: LinkedSociety, { actor, pick }: Cast) {
    const row = { key: actor.pubkey, place: pick(ROOMS), role: 'member' };
    const answer = await society.rpc(actor, 'addgrant', row.key, row.role, {
      channel: row.place,
      justification: 'why',
    });
    return [row, society.authority.give(actor.pubkey, row, 'why'), answer];
  },
  async leave(society: LinkedSociety, cast: Cast) {
    const link = society.links.find(({ stands }) => stands);
    const actor = society.people.find(({ pubkey }) => pubkey === link?.author);
    return link && ACTIONS.remove(society, { ...cast, actor, subject: link.author, place: link.room });
  },
};
const NAMES =
  'enter enter enter link link resume share share end commandFromPeer leave grant grant remove ban timeout edit'.split(
    ' ',
  );

/** Returns the names of the steps that were allowed, and with a `!` of those that were refused. */
async function play(on: Deployment, seed: number): Promise<Set<string>> {
  const dice = fc.sample(fc.nat(), { seed, numRuns: STEPS * 30, unbiased: true });
  const society = new LinkedSociety(on, seed % 2 ? 'members' : 'open');
  const met = new Set<string>();
  try {
    await society.found();
    for (let step = 0; step < STEPS; step++) {
      society.model.now = Date.now();
      const { people } = society;
      const pick: Pick = (items) => items.at(step < OPENING.length ? -1 : dice.pop() % items.length);
      const owners = people.filter(({ pubkey }) => society.owns(pubkey));
      const actor = step < OPENING.length ? people[0] : pick([pick(owners), pick(owners), pick(people)]);
      const [name, place] = [OPENING[step] ?? pick(NAMES), pick([AT_LARGE, ...ROOMS])];
      const cast = { actor, subject: pick(people).pubkey, place, reason: pick(['', 'an audit']), pick };
      const outcome = await (TIES[name] ?? ACTIONS[name])(society, cast);
      if (!outcome) continue;
      const [asked, allowed, { ok, error, message }] = outcome;
      society.story.push(`${society.name(actor.pubkey)} ${name} ${JSON.stringify(asked)}: ${error ?? message ?? ''}`);
      expect(ok ?? error === undefined, 'whether the relay allows it').toBe(allowed);
      met.add(allowed ? name : `!${name}`);
      await society.checkLinks();
      await society.checkShares();
      await Promise.all([society.checkRoles(), society.checkReaders(pick(people))]);
    }
    return met;
  } catch (error) {
    (error as Error).message += `\nSeed ${seed}:\n${society.story.join('\n')}`;
    throw error;
  } finally {
    await society.close();
  }
}

test('only an owner inside a channel ties it, a link ends with that right, and no peer changes access', {
  timeout: 120_000 * STORIES,
}, async () => {
  const met: string[] = [];
  // Two at a time, since they mostly wait.
  for (let seed = FIRST_SEED; seed < FIRST_SEED + STORIES; seed += 2)
    for (const names of await Promise.all([play(deployment, seed), play(deployment, seed + 1)])) met.push(...names);
  expect(met).toEqual(expect.arrayContaining([...OPENING, '!link', '!share', '!resume']));
});

test("the model catches a build in which a link outlives its author's right", { timeout: 240_000 }, () =>
  withPatchedBuild(
    { file: 'relay/features/links/keeper.js', from: 'terms instanceof Refusal', to: 'false' },
    async (main) => {
      await deployment.relay.stop();
      const relay = await startRelay(deployment.env, { main });
      await expect(play({ ...deployment, relay }, SEED).finally(() => relay.stop())).rejects.toThrow(/has sent|paused/);
    },
  ),
);
