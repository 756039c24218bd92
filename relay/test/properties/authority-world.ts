import { expect } from 'vitest';
import type { NostrEvent, Tag } from '../../../schema/event.ts';
import { Client } from '../support/client.ts';
import type { Deployment } from '../support/deployment.ts';
import { call } from '../support/http.ts';
import { type Key, newKey } from '../support/keys.ts';
import { connectStreams } from '../support/streams.ts';
import { AT_LARGE, height, type Invite, type Mode, Model } from './access-model.ts';
import { Authority } from './authority-model.ts';

export const ROOMS = ['red', 'green'];
const DAY = 86_400_000;

export interface Issued {
  code: string;
  creator: string;
  reason: string;
  invite: Invite;
  /** It is a channel's own code. */
  room?: string;
}

/** What the reference knows, which a backup keeps and a restore brings back. */
export interface Memory {
  invites: Issued[];
  /** The commands that changed access, or were refused for good. */
  commands: NostrEvent[];
}

/** Six people in a community on a real relay, the reference for it, and the checks that they agree. */
export class Society {
  readonly deployment: Deployment;
  readonly people = Array.from({ length: 6 }, () => newKey());
  readonly authority: Authority;
  readonly story: string[] = [];
  memory: Memory = { invites: [], commands: [] };
  host = '';
  #clients = new Map<string | undefined, Client>();
  /** Each person's socket for streams, which stays open through the story. */
  #streams = new Map<string, Awaited<ReturnType<typeof connectStreams>>>();
  /** The ids of what they have open there, by person, room and use. */
  #open = new Map<string, number>();

  constructor(deployment: Deployment, mode: Mode) {
    const start = Math.ceil(Date.now() / 1000) * 1000;
    const keys = this.people.map(({ pubkey }) => pubkey);
    this.deployment = deployment;
    this.authority = new Authority(new Model(mode), keys, [start + DAY, start + 2 * DAY, start + 3 * DAY]);
  }

  get model(): Model {
    return this.authority.model;
  }

  /** An owner, an admin, a moderator, two members with a private channel each, and a stranger. */
  async found(): Promise<void> {
    const [owner, ...others] = this.people;
    await this.moveTo((await this.deployment.community(this.model.mode, owner)).host);
    this.model.grant({ key: owner.pubkey, place: AT_LARGE, role: 'owner' });
    for (const [i, role] of ['admin', 'moderator', 'member', 'member'].entries()) {
      expect((await this.rpc(owner, 'addgrant', others[i].pubkey, role)).error).toBeUndefined();
      this.model.grant({ key: others[i].pubkey, place: AT_LARGE, role });
    }
    for (const [i, place] of ROOMS.entries()) {
      const maker = others[2 + i];
      expect(await this.send(maker, 9007, [['h', place], ['private']])).toMatchObject({ ok: true });
      expect(await this.send(maker, 9, [['h', place]])).toMatchObject({ ok: true });
      this.model.rooms.set(place, { private: true });
      this.model.grant({ key: maker.pubkey, place, role: 'owner', taken: true });
    }
    this.memory.commands = [];
  }

  async moveTo(host: string): Promise<void> {
    await this.close();
    this.host = host;
    for (const key of [undefined, ...this.people]) {
      const client = await Client.connect(this.deployment.relay.port, { host });
      this.#clients.set(key?.pubkey, client);
      if (key) this.#streams.set(key.pubkey, await connectStreams(this.deployment.relay.port, host, key));
    }
  }

  async close(): Promise<void> {
    for (const { socket } of this.#streams.values()) socket.terminate();
    this.#open.clear();
    await Promise.all([...this.#clients.values()].map((client) => client.close()));
  }

  name(pubkey: string): string {
    return 'ABCDEF'[this.people.findIndex((key) => key.pubkey === pubkey)];
  }

  http(as: Key | undefined, path: string, body: unknown) {
    return call(this.deployment.relay.port, path, { host: this.host, as, body });
  }

  async rpc(as: Key, method: string, ...params: unknown[]) {
    return (await this.http(as, '/', { method, params })).json;
  }

  async publish(event: NostrEvent) {
    const client = this.#clients.get(event.pubkey) as Client;
    await client.auth(this.people.find(({ pubkey }) => pubkey === event.pubkey) as Key);
    return client.publish(event);
  }

  async send(key: Key, kind: number, tags: Tag[], content = '') {
    const event = key.sign({ kind, tags: [...tags, ['step', `${this.story.length}`]], content });
    const answer = await this.publish(event);
    if (answer.ok || (this.model.role(key.pubkey) && !this.model.current(key.pubkey, AT_LARGE)?.kinds))
      this.memory.commands.push(event);
    return answer;
  }

  /** Now and on each later date, there is an owner, and the roles in force are the reference's. */
  async checkRoles(): Promise<void> {
    const { authority, model, people } = this;
    const owner = people.find(({ pubkey }) => authority.power(pubkey, AT_LARGE) === height('owner')) as Key;
    const check = async (time: number | undefined, day: number) => {
      const { result, error } = await this.rpc(owner, 'listgrants', { asOf: time && time / 1000 });
      expect(error).toBeUndefined();
      const rows = result.filter(({ inForce }) => inForce);
      const barred = rows.filter(({ role }) => height(role) < 0).map(({ subject }) => subject);
      const owners = rows.filter(
        ({ subject, channel, role }) => !channel && role === 'owner' && !barred.includes(subject),
      );
      expect(owners, `there is an owner on day ${day}`).not.toEqual([]);
      const held = rows
        .filter(({ role }) => height(role) >= 0)
        .map(({ subject, channel, role }) => `${this.name(subject)} is ${role} in "${channel ?? AT_LARGE}"`);
      const given = authority.at(time ?? model.now, () =>
        people.flatMap(({ pubkey }) =>
          [AT_LARGE, ...ROOMS].flatMap((place) => {
            const role = model.roleIn(pubkey, place);
            return role ? `${this.name(pubkey)} is ${role} in "${place}"` : [];
          }),
        ),
      );
      expect(held.sort(), `the roles on day ${day}`).toEqual(given.sort());
    };
    await Promise.all([undefined, ...authority.dates].map(check));
  }

  /** Everyone opens each stream that they lack. What they then have open, new or old, is what the reference allows. */
  async checkStreams(): Promise<void> {
    const checks = [...this.#streams].map(async ([key, client]) => {
      await client.ping();
      const uses = ROOMS.flatMap((place) => (['read', 'write'] as const).map((use) => ({ place, use })));
      const check = async ({ place, use }: (typeof uses)[number]) => {
        const name = `${this.name(key)} may ${use} the stream in ${place}`;
        const isOpen = () => this.#open.has(name) && !client.isClosed(this.#open.get(name));
        const kept = isOpen();
        if (!kept) this.#open.set(name, (await client[use](place)).id);
        expect(isOpen(), `whether ${name}${kept ? ' still' : ''}`).toBe(this.model.can(key, use, place));
      };
      await Promise.all(uses.map(check));
    });
    await Promise.all(checks);
  }

  /** A feeder asks whether its key may write, and a sealed stream's writer gives its keys to those who are listed. */
  async checkFeeder(key: Key): Promise<void> {
    const { model, people } = this;
    const check = async (place: string) => {
      const [can, listed] = await Promise.all([
        this.rpc(key, 'can', key.pubkey, 'write', place),
        this.rpc(key, 'listmembers', place),
      ]);
      const name = this.name(key.pubkey);
      expect(!!can.result?.allowed, `whether ${name} may feed ${place}`).toBe(model.can(key.pubkey, 'write', place));
      const members = people.map(({ pubkey }) => pubkey).filter((each) => model.roleIn(each, place));
      expect(
        listed.result?.map(({ pubkey }) => pubkey),
        `whom ${name} would give the keys of ${place}`,
      ).toEqual(model.can(key.pubkey, 'read', place) ? members.sort() : undefined);
    };
    await Promise.all(ROOMS.map(check));
  }

  /** A channel's messages reach this key, and an anonymous client, only if the reference says so. */
  async checkReaders(key: Key): Promise<void> {
    for (const reader of [key, undefined]) {
      const { status, json } = await this.http(reader, '/query', [{ kinds: [9] }]);
      const read = new Set(status === 200 ? json.map(({ tags }) => tags[0][1]) : []);
      const allowed = ROOMS.filter((place) => this.model.can(reader?.pubkey, 'read', place));
      expect(read, `what ${reader ? this.name(reader.pubkey) : 'anyone'} reads`).toEqual(new Set(allowed));
    }
  }
}
