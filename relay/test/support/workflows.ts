import { randomUUID } from 'node:crypto';
import { expect, vi } from 'vitest';
import { stringify } from 'yaml';
import type { Mode } from '../../../schema/community.ts';
import { nowSeconds, type Tag } from '../../../schema/event.ts';
import type { Deployment } from './deployment.ts';
import { type Key, newKey } from './keys.ts';

export const LOOPBACK = { MERIDIAN_OUTGOING_ALLOW: '127.0.0.1' };

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 45_000, interval: 40 });

export const ON_MESSAGE = { on: 'message_posted' };
export const say = (text: string, more = {}) => ({ action: 'send_message', text, ...more });

/** Steps are named s0, s1 and so on. */
export const yamlOf = (trigger: object, steps: object[], more = {}) =>
  stringify(
    { name: randomUUID(), trigger, steps: steps.map((step, i) => ({ id: `s${i}`, ...step })), ...more },
    { aliasDuplicateObjects: false },
  );

/** A community with the private channel `ops`. `admin` owns that, `member` is in it, and `outsider` is not. */
export async function room(d: Deployment, mode: Mode = 'members') {
  const community = await d.community(mode);
  const [admin, member, outsider] = [newKey(), newKey(), newKey()];
  const rpc = async (as: Key, method: string, ...params: unknown[]) =>
    (await community.call('/', { as, body: { method, params } })).json;
  await Promise.all([admin, member, outsider].map((key) => rpc(community.owner, 'addgrant', key.pubkey, 'member')));
  const client = await community.connect([admin, member, outsider]);
  const sql = d.database.admin;
  const times = new Map<string, number>();

  async function send(key: Key, kind: number, content: string, tags: Tag[] = [], created_at = nowSeconds()) {
    const event = key.sign({ kind, content, created_at, tags: [...tags, ['h', 'ops'], ['nonce', randomUUID()]] });
    const answer = await client.publish(event);
    return { ...answer, event, response: JSON.parse(/^response:(.*)/.exec(answer.message)?.[1] ?? '{}') };
  }
  await send(admin, 9007, '', [['private'], ['restricted']]);
  await send(admin, 9000, '', [['p', member.pubkey]]);

  const events = (...kinds: number[]) => client.query({ kinds, authors: [community.self], limit: 2000 });
  const runs = (id: string) => rpc(admin, 'listworkflowruns', id, { limit: 500 }).then(({ result }) => result);

  /** Every event so far has been looked at, and no run has anything left to do now. */
  const settled = () =>
    eventually(async () => {
      const [{ busy }] = await sql`
        select exists (
          select from heads h left join cursors c on c.community = h.community and consumer = 'workflows'
          where h.community = ${community.id} and coalesce(c.seq, 0) < h.seq
        ) or exists (
          select from jobs where community = ${community.id} and type = 'run' and (held or attempt > 0 or due <= now())
        ) as busy`;
      expect(busy).toBe(false);
    });

  return {
    ...community,
    ...{ admin, member, outsider, client, rpc, send, events, runs, settled },
    post: async (content: string, tags: Tag[] = []) => (await send(member, 9, content, tags)).event,
    /** Each version is dated after the last. */
    async define(source: string, key = admin, id: string = randomUUID()) {
      times.set(id, Math.max(nowSeconds(), (times.get(id) ?? 0) + 1));
      return { id, ...(await send(key, 30620, source, [['d', id]], times.get(id))) };
    },
    /** What workflows have said, once they are done. */
    async said() {
      await settled();
      return (await events(9)).map(({ content }) => content).sort();
    },
    async history(...kinds: number[]) {
      await settled();
      const all = (await events(...kinds)).map(({ kind, tags, content }) => ({ kind, tags, ...JSON.parse(content) }));
      return all.sort((a, b) => a.order - b.order);
    },
    /** Moves the community's waits and ticks as if this much time had gone by. */
    pass: (hours: number) =>
      sql.batch([
        sql`update jobs set due = due - ${hours}::float8 * interval '1 hour' where community = ${community.id} and not held`,
        sql`update workflow_runs set until = until - ${hours * 3_600_000} where community = ${community.id}`,
        sql`update workflows set tick = tick - ${hours * 3_600_000} where community = ${community.id}`,
      ]),
  };
}
