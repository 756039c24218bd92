import { once } from 'node:events';
import { expect, vi } from 'vitest';
import type { Deployment, TestCommunity } from './deployment.ts';
import type { Key } from './keys.ts';
import { type Env, launch } from './relay-process.ts';

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 25_000, interval: 40 });

export function caughtUp({ store }: Pick<Deployment, 'store'>, consumer: string, community: number) {
  return eventually(async () =>
    expect(
      (await store.router(community).read(({ cursors }) => cursors.progress([consumer], community)))[0].behind,
    ).toBe(0),
  );
}

/** A NIP-86 call, by the owner unless another key is given. */
export async function manage(
  community: TestCommunity,
  method: string,
  params: unknown[] = [],
  as: Key = community.owner,
) {
  return (await community.call('/', { body: { method, params }, as })).json;
}

/** Runs `meridian serve --only`, and resolves once it has started. */
export async function startOnly(names: string, env: Env) {
  const child = launch(['serve', '--only', names], env);
  const exited = once(child, 'close').then(([status]) => status as number | null);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  await eventually(() => expect(output).toContain('running only'));
  const end = (signal: NodeJS.Signals) => () => {
    child.kill(signal);
    return exited;
  };
  return { pid: child.pid as number, output: () => output, stop: end('SIGTERM'), kill: end('SIGKILL') };
}
