import { expect } from 'vitest';
import type { Deployment } from '../support/deployment.ts';
import { askFilters } from './filters.ts';
import { askMethods } from './methods.ts';
import type { Asker, Planted } from './plant.ts';
import { askRoutes, type RouteRequest } from './routes.ts';

export interface Exchange {
  /** The method, route or verb. */
  way: string;
  /** A canary that was sent may come back. */
  request: string;
  answer: string;
  /** It counted more events than the asker is shown. */
  excess?: boolean;
}

export interface Finding {
  canary: string;
  asker: string;
  way: string;
}

/** The canaries in some answers that are not the asker's to know, each once for each way. */
function findingsIn({ canaries }: Planted, { name: asker }: Asker, exchanges: Exchange[]): Finding[] {
  // Only one verification runs at a time. Any other such answer would pass for one that shows nothing.
  const unanswered = exchanges.filter(({ way, answer }) => way !== 'verifyaudit' && answer.includes('rate-limited:'));
  expect(unanswered).toEqual([]);
  const secret = canaries.filter(({ knownTo }) => !knownTo.includes(asker));
  const anyWord = new RegExp(secret.map(({ word }) => word).join('|'));
  const findings = exchanges.flatMap(({ way, request, answer, excess }) => {
    const found = anyWord.test(answer)
      ? secret.filter(({ word }) => answer.includes(word) && !request.includes(word))
      : [];
    return [...found.map(({ name }) => name), ...(excess ? ['a count'] : [])].map((canary) => ({ canary, asker, way }));
  });
  return [...new Map(findings.map((finding) => [`${finding.canary} ${finding.way}`, finding])).values()];
}

/** Asks in every way, of the pod on `port`. What may change the community is left for later, as `change`. */
export async function sweep(
  deployment: Deployment,
  planted: Planted,
  asker: Asker,
  requests: RouteRequest[],
  port = deployment.relay.port,
) {
  const routes = (wanted: (method: string) => boolean) =>
    askRoutes(
      planted,
      asker,
      requests.filter(({ method }) => wanted(method)),
      port,
    );
  const [filters, methods, pages] = await Promise.all([
    askFilters(planted, asker, port),
    askMethods(deployment, planted, asker, port),
    routes((method) => method === 'GET'),
  ]);
  async function change() {
    const exchanges = await routes((method) => method !== 'GET' && method !== 'DELETE');
    for (const call of methods.changes) exchanges.push(await call());
    return findingsIn(planted, asker, [...exchanges, ...(await routes((method) => method === 'DELETE'))]);
  }
  return { findings: findingsIn(planted, asker, [...filters, ...methods.exchanges, ...pages]), change };
}
