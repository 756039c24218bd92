import { nowSeconds } from '../../../schema/event.ts';
import { npubOf, readPubkey } from '../../../schema/keys.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { CommunityAccess } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import type { Method } from '../../core/management/method.ts';
import { methodsOf } from '../../core/management/methods.ts';
import { FEATURES } from '../../relay.ts';
import { readSettings } from '../../runtime/settings.ts';
import type { Deployment } from '../support/deployment.ts';
import { call } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { say, yamlOf } from '../support/workflows.ts';
import { type Pool, valuesOf } from './arguments.ts';
import type { Asker, Planted } from './plant.ts';
import type { Exchange } from './sweep.ts';

const METHODS = methodsOf(FEATURES);
const NOT_COMMITTED = new Refusal('blocked', 'the sweep changes nothing');
const SOURCE = yamlOf({ on: 'message_posted' }, [say('{{trigger.text}}')]);
/** More than one community's planting takes. */
const LOG_NUMBERS = 200;
/** Stands for the key of whoever asks. */
const OWN_KEY = newKey().pubkey;

/** Only a key's type accepts an npub, and only a time's a fraction. The URLs are the relay's own and a mock's. */
function poolFor({ known }: Planted, port: number): Pool {
  const { share = [], peer = `ws://127.0.0.1:${port}/` } = known as { share?: string; peer?: string };
  const [hidden, direct] = known.channels;
  return [
    [...known.channels, 'member', SOURCE],
    [OWN_KEY, ...known.keys].map(npubOf),
    known.ids,
    [known.workflow, 'member', '0'.repeat(32), '192.0.2.1', `https://127.0.0.1:${port}`, '@example.com'].concat(
      share,
      peer,
    ),
    [hidden, direct, 'new'].flatMap((id) => [`channel:${id}`, `${peer}#share=${'1'.repeat(32)}&channel=${id}`]),
    [known.afterTerm + 0.5, nowSeconds() - 0.5],
    [100, 1, ...Array.from({ length: LOG_NUMBERS }, (_, i) => known.lastSeq - i)],
    [true, false],
    [{}],
  ];
}

const made = new WeakMap<Planted, Map<string, string[]>>();

/** Each method's parameters as JSON, with keys in hex, as answers repeat them. They are made once for all who ask. */
function requestsFor(planted: Planted, port: number): Map<string, string[]> {
  if (made.has(planted)) return made.get(planted);
  const pool = poolFor(planted, port);
  const requests = new Map<string, string[]>();
  for (const [name, method] of METHODS) {
    const calls = valuesOf(method.params, pool);
    if (calls.length === 0) throw new Error(`The pool has no valid parameters for ${name}`);
    requests.set(
      name,
      calls.map((params) => JSON.stringify(params).replace(/npub1\w+/g, readPubkey)),
    );
  }
  made.set(planted, requests);
  return requests;
}

async function openLedger({ store, env }: Deployment, { community }: Planted) {
  return new CommunityAccess(store, await store.directory.access(community.id, 0), readSettings(env).ceilings);
}

/**
 * Calls every NIP-86 method with all that its parameters' types accept of the pool. That is thousands of calls, and
 * many would change what the rest find, so they run in this process, where an act is planned and not committed.
 * Each method's fullest answer is then asked for over HTTP: at once if it only reads, and otherwise by `changes`.
 */
export async function askMethods(deployment: Deployment, planted: Planted, asker: Asker, port: number) {
  const exchanges: Exchange[] = [];
  const overHttp = async (method: string, params: unknown[]): Promise<Exchange> => {
    const body = { method, params };
    const { text } = await call(port, '/', { host: planted.community.host, as: asker.key, body });
    return { way: method, request: JSON.stringify(params), answer: text };
  };
  if (!asker.key)
    return { exchanges: await Promise.all([...METHODS.keys()].map((name) => overHttp(name, []))), changes: [] };

  const access = await openLedger(deployment, planted);
  const caller = {
    access,
    actor: asker.key.pubkey,
    features: FEATURES,
    settings: { ...readSettings(deployment.env), blobs: undefined },
    secret: Buffer.from(deployment.env.MERIDIAN_SECRET, 'hex'),
  };
  const requests = requestsFor(planted, port);
  async function ask([name, method]: [string, Method]) {
    // What a method `needs` is checked before its parameters are used, so one refusal stands for them all.
    const lacks = method.needs && need(access.view, caller.actor, method.needs);
    const outcomes = await Promise.all(
      requests
        .get(name)
        .slice(0, lacks ? 1 : undefined)
        .map(async (template) => {
          const request = template.replaceAll(OWN_KEY, caller.actor);
          const params = JSON.parse(request);
          const planned = [];
          const act = async (planner) => {
            const plan = await planner();
            if (plan instanceof Refusal) return plan;
            planned.push(plan.result);
            return NOT_COMMITTED;
          };
          const result = await method({ ...caller, act }, params);
          const barred = result instanceof Refusal && ['restricted', 'blocked'].includes(result.prefix);
          const answer = JSON.stringify([result instanceof Refusal ? result.message : result, planned]);
          exchanges.push({ way: name, request, answer });
          const weight = result instanceof Refusal ? Number(!barred) : answer.length;
          return { params, writes: planned.length > 0, weight };
        }),
    );
    const writing = outcomes.find(({ writes }) => writes);
    const [fullest] = outcomes.sort((a, b) => b.weight - a.weight);
    if (writing) return [() => overHttp(name, writing.params)];
    if (fullest.weight > 0) exchanges.push(await overHttp(name, fullest.params));
    return [];
  }
  // All at once, the calls would wait for a connection for longer than a query may take.
  const changes: (() => Promise<Exchange>)[] = [];
  for (const method of METHODS) changes.push(...(await ask(method)));
  return { exchanges, changes };
}
