// What a community's past costs a pod: the rows that a load reads, its time and its memory, after many joins and leaves.
import { randomBytes } from 'node:crypto';
import { CommunityAccess } from '../../relay/core/access/community-access.ts';
import { AccessView } from '../../relay/core/access/view.ts';
import { type Session, withSession } from '../../relay/core/command-line/session.ts';
import { createCommunity } from '../../relay/core/tenants/create.ts';
import { newChannel } from '../../schema/channel.ts';
import { OPERATOR, type Role } from '../../schema/grants.ts';
import type { AccessDelta } from '../../schema/workspace.ts';
import { temporaryFolder } from '../relays/meridian.ts';

const STRANGERS = 200_000;
const STAYING = 1000;
const CHANNELS = 100;
const KEYS_AT_ONCE = 1000;

const newKeys = (count: number): string[] => Array.from({ length: count }, () => randomBytes(32).toString('hex'));

function heapMb(): number {
  (gc as () => void)();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

async function measure(name: string, load: () => Promise<[read: number, view: AccessView]>): Promise<void> {
  const [heap, cpu, began] = [heapMb(), process.cpuUsage(), performance.now()];
  const [read, view] = await load();
  const [ms, { user, system }] = [performance.now() - began, process.cpuUsage(cpu)];
  const cost = `${ms.toFixed(0)} ms, ${((user + system) / 1000).toFixed(0)} ms of the pod's CPU`;
  console.log(`${name}: read ${read} rows in ${cost}; ${(heapMb() - heap).toFixed(1)} MB for ${view.size} rows`);
}

async function run({ store: { directory }, store, database, settings: { ceilings } }: Session): Promise<void> {
  const { id } = await createCommunity(directory, database.secret, {
    hosts: ['busy.test'],
    mode: 'open',
    owner: undefined,
  });
  const read = (after: number): Promise<AccessDelta> => directory.access(id, after) as Promise<AccessDelta>;
  const first = await read(0);
  const access = new CommunityAccess(store, first, ceilings);
  const give = (keys: readonly string[], role: Role): Promise<unknown> => {
    const grants = keys.map((subject, n) => ({ subject, scope: 1 + (n % CHANNELS), role, justification: role }));
    return access.change(OPERATOR, () => ({ grants, result: undefined }));
  };
  const channels = Array.from({ length: CHANNELS }, (_, n) => newChannel(n + 1, `channel-${n}`));
  await access.change(OPERATOR, () => ({ channels, result: undefined }));
  await give(newKeys(STAYING), 'member');
  await measure(`running through ${STRANGERS} joins and leaves`, async () => {
    for (let done = 0; done < STRANGERS; done += KEYS_AT_ONCE) {
      const keys = newKeys(KEYS_AT_ONCE);
      await give(keys, 'member');
      await give(keys, 'removed');
    }
    return [2 * STRANGERS, access.view];
  });
  const load = async (after = 0): Promise<[number, AccessView]> => {
    const delta = await read(after);
    return [delta.grants.length, new AccessView(delta, ceilings, after === 0)];
  };
  await measure('a first load', load);
  await access.saveLiveGrants();
  await measure('a load once the live rows are saved', load);
  await measure('for comparison, keeping every row', () => load(first.seq));
}

process.env.MERIDIAN_DATA_DIR = temporaryFolder();
// A shell set up for a real deployment must not get these rows.
for (const name of ['DATABASE_URL', 'REDIS_URL']) delete process.env[name];
await withSession(run, { create: true, serving: false });
