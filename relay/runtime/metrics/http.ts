import type { MiddlewareHandler } from 'hono';
import { routePath } from 'hono/route';
import { Counter } from 'prom-client';
import { registry } from './registry.ts';

const responses = new Counter({
  name: 'meridian_http_responses_total',
  help: 'HTTP answers other than the probes, by the pattern of their route and their status.',
  labelNames: ['route', 'status'],
  registers: [registry],
});

const upgrades = new Counter({
  name: 'meridian_upgrades_total',
  help: 'Attempts to open a WebSocket, by their status. 101 is success.',
  labelNames: ['status'],
  registers: [registry],
});

export const countResponses: MiddlewareHandler = async (context, next) => {
  let status = 500;
  try {
    await next();
    status = context.res.status;
  } finally {
    responses.inc({ route: routePath(context), status });
  }
};

export function countUpgrade<Decision>(decision: Decision): Decision {
  upgrades.inc({ status: decision instanceof Response ? decision.status : 101 });
  return decision;
}
