// How a command asks the pod beside it for what only a running process knows. It proves that it has the secret.

import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { seal, tryUnseal } from './seal.ts';
import type { Settings } from './settings.ts';

const PURPOSE = 'usage report';
const TOKEN_MS = 60_000;
const PATIENCE_MS = 5000;
const LOOPBACK: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

export const BESIDE_A_POD = "Run this beside a pod, with that pod's MERIDIAN_BIND, MERIDIAN_PORT and MERIDIAN_SECRET.";

export function isFromOperator(secret: Buffer, authorization = ''): boolean {
  const token = /^Bearer (\S+)$/.exec(authorization)?.[1];
  const time = token === undefined ? undefined : tryUnseal(secret, Buffer.from(token, 'base64url'), PURPOSE);
  return time !== undefined && Math.abs(Date.now() - Number(time)) < TOKEN_MS;
}

export async function askLocalPod<Answer>({ bind, port }: Settings, secret: Buffer, path: string): Promise<Answer> {
  const token = seal(secret, Buffer.from(String(Date.now())), PURPOSE).toString('base64url');
  const headers = { authorization: `Bearer ${token}` };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const request = get({ host: LOOPBACK[bind] ?? bind, port, path, headers, agent: false, signal });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode === 200) return (await json(response)) as Answer;
  response.destroy();
  throw new Error(`it answered ${response.statusCode}`);
}
