import { npubOf } from '../../../schema/keys.ts';
import { createApp } from '../../core/http/app.ts';
import { FEATURES } from '../../relay.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { token } from '../media/blossom.ts';
import { call, nip98 } from '../support/http.ts';
import type { Key } from '../support/keys.ts';
import { combinations } from './arguments.ts';
import type { Asker, Planted } from './plant.ts';
import type { Exchange } from './sweep.ts';

export interface RouteRequest {
  /** The method and the pattern of the route that it is for. */
  route: string;
  host: string;
  method: string;
  path: string;
  body: string | undefined;
  /** The place of its kind of token among `tokensOf`. */
  scheme: number;
  /** No request got past the route's validation, so this one shows only what a refusal says. */
  invalid?: true;
}

export const HOSTING_HOST = 'hosting.test';

const PARAMETER = /:(\w+)(?:\{(.*)\})?/;

/** Routes are only registered here, so nothing behind them is needed. */
function allRoutes() {
  const absent = {} as never;
  const pod = {
    settings: { hosting: {} },
    store: { jobs: {} },
    budget: new Budget({ memoryBytes: 1, gitProcesses: 1 }),
  };
  const { routes } = createApp(FEATURES, {
    pod: pod as never,
    tenants: { pod } as never,
    binder: absent,
    lifecycle: absent,
  });
  const served = routes.filter(({ method }) => method !== 'ALL' && method !== 'OPTIONS');
  return [...new Map(served.map(({ method, path }) => [`${method} ${path}`, { method, path }])).values()];
}

/** Each kind of token that some route takes. */
function tokensOf({ known }: Planted, key: Key, { host, method, path, body }: RouteRequest) {
  const blobs = known.ids.map((hash) => ['x', hash]);
  return [
    () => nip98(key, `http://${host}${path}`, method, body),
    () => nip98(key, `http://${host}/git`, 'GET'),
    ...['get', 'list', 'delete', 'upload', 'media'].map((verb) => () => token(key, verb, ...blobs)),
  ];
}

function send(planted: Planted, { key }: Asker, request: RouteRequest, port: number) {
  const { host, method, path, body, scheme } = request;
  const headers = key && { authorization: tokensOf(planted, key, request)[scheme]() };
  return call(port, path, { host, method, body, headers });
}

function pathsOf({ community, known }: Planted, pattern: string): string[] {
  const [owner] = known.keys;
  const byName = {
    owner: [owner, npubOf(owner)],
    repo: [`${known.repository}.git`],
    id: [known.workflow],
    host: [community.host],
    domain: ['other.test'],
  };
  const others = [known.ids.at(-1), owner, 'ann'];
  const parts = pattern.split('/').map((part) => {
    const [, name, shape = '.*'] = PARAMETER.exec(part) ?? [];
    const values: string[] = byName[name] ?? others;
    return name ? values.filter((value) => new RegExp(`^${shape}$`).test(value)) : [part];
  });
  return combinations(parts).map((each) => `${each.join('/')}?service=git-upload-pack&name=_&domain=${community.host}`);
}

function bodiesOf({ key }: Asker): string[] {
  const report = key.sign({ kind: 1984, tags: [['x', '0'.repeat(64)]], content: '' });
  const bodies = [
    { after: 0 },
    [{}],
    report,
    { method: 'supportedmethods' },
    { code: 'guess' },
    { pubkey: key.pubkey },
    {},
  ];
  return bodies.map((body) => JSON.stringify(body));
}

/**
 * For each route, a request that gets past its validation. The insider finds those that read, since others are told
 * that nothing is there. A plain member finds the rest, since he can do no harm.
 */
export async function findRequests(planted: Planted, port: number): Promise<RouteRequest[]> {
  const member = planted.outsiders.find(({ name }) => name === 'member');
  const bodies = bodiesOf(member);
  async function tryOut(
    route: { method: string; path: string },
    path: string,
    host = planted.community.host,
  ): Promise<RouteRequest[]> {
    const { method } = route;
    const [asker, wrong] = method === 'GET' ? [planted.insider, [400, 401, 404]] : [member, [400, 401]];
    for (const body of method === 'GET' || method === 'DELETE' ? [undefined] : bodies) {
      const first = { route: `${method} ${route.path}`, host, method, path, body, scheme: 0 };
      for (const scheme of tokensOf(planted, asker.key, first).keys()) {
        const { status, text } = await send(planted, asker, { ...first, scheme }, port);
        if (text.includes('nothing at this path'))
          return host === HOSTING_HOST ? [] : tryOut(route, path, HOSTING_HOST);
        if (!wrong.includes(status)) return [{ ...first, scheme }];
        if (status !== 401) break;
      }
    }
    return [];
  }
  const found = allRoutes().map(async (route) => {
    const paths = pathsOf(planted, route.path);
    for (const path of paths) {
      const [valid] = await tryOut(route, path);
      if (valid) return valid;
    }
    const [{ method }, { host }] = [route, planted.community];
    const request = { route: `${method} ${route.path}`, host, method, path: paths[0], body: undefined };
    return { ...request, scheme: 0, invalid: true as const };
  });
  return Promise.all(found);
}

export function askRoutes(planted: Planted, asker: Asker, requests: RouteRequest[], port: number): Promise<Exchange[]> {
  return Promise.all(
    requests.map(async (request) => {
      const { text, headers } = await send(planted, asker, request, port);
      return { way: request.route, request: request.path + request.body, answer: JSON.stringify(headers) + text };
    }),
  );
}
