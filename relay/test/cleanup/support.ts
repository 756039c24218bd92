import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import type { Deployment } from '../support/deployment.ts';
import { inProcess } from '../support/in-process.ts';

export const PATIENT = { timeout: 30_000, interval: 50 };

/** The commands for one community. */
export function commandsOf(d: Deployment, { host }: { host: string }) {
  const attempt = (...args: string[]) => inProcess([...args, '--host', host], d.env);
  async function text(...args: string[]) {
    const { status, stdout, stderr } = await attempt(...args);
    expect(status, stderr).toBe(0);
    return stdout;
  }
  return {
    attempt,
    text,
    json: async (...args: string[]) => JSON.parse(await text(...args, '--json')),
    /** The ids of what matches, newest first. */
    scan: async (filter = {}) => idsIn(await text('scan', '--filter', JSON.stringify(filter))),
  };
}

export const idsIn = (lines: string): string[] =>
  lines
    .split('\n')
    .filter((line) => line.includes('"sig"'))
    .map((line) => JSON.parse(line).id);

/** Notes with no valid signature, newest first, ten to a second. */
export function unsigned(pubkey: string, count: number, fields: Partial<NostrEvent> = {}): NostrEvent[] {
  const { created_at = nowSeconds() - 60 } = fields;
  return Array.from({ length: count }, (_, n) => ({
    id: randomBytes(32).toString('hex'),
    pubkey,
    kind: 1,
    tags: [],
    content: `spam ${n}`,
    sig: '0'.repeat(128),
    ...fields,
    created_at: created_at - Math.floor(n / 10),
  }));
}
