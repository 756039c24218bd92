import { unescape as decodePath } from 'node:querystring';
import { errorResponse, jsonResponse, refusalResponse } from '../http/responses.ts';
import { HuddlePeer } from '../huddle/peer.ts';
import type { Lifecycle } from '../lifecycle.ts';
import { Meter } from '../limits/meter.ts';
import type { Gate } from '../tenants/gate.ts';
import type { Accept, RequestHead } from '../transport/transport.ts';
import { Connection } from './connection.ts';

/** Decides whether a WebSocket may open, and for which community. */
export async function acceptSocket(head: RequestHead, gate: Gate, lifecycle: Lifecycle): Promise<Response | Accept> {
  const cause = lifecycle.closedBecause;
  if (cause) return jsonResponse({ error: `error: ${cause}; connect again` }, 503, { 'retry-after': '1' });
  const binding = await gate.bind(head);
  if (binding instanceof Response) return binding;
  const room = /^\/huddle\/([^/?]+)\/audio(\?|$)/.exec(head.target)?.[1];
  if (!room && !/^\/+(\?|$)/.test(head.target)) return errorResponse(404, 'the relay is at the path /');
  const { tenant, origin } = binding;
  const refusal = Meter.of(tenant, origin.address)?.spend([], 'connections');
  if (refusal) return refusalResponse(refusal);
  return (socket) =>
    room ? new HuddlePeer(tenant, socket, origin, decodePath(room)) : new Connection(tenant, socket, origin);
}
