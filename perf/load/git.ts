import { execFile } from 'node:child_process';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { Kind } from '../../schema/kinds.ts';
import { owner, type Venue } from './venue.ts';

export const gitEnv = (home: string): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  HOME: home,
  GIT_CONFIG_NOSYSTEM: '1',
});

/** Runs git in a folder, without the user's settings, and resolves to its output. */
export function gitIn(cwd: string): (args: string[], input?: Iterable<string | Buffer>) => Promise<string> {
  return async (args, input = []) => {
    const running = promisify(execFile)('git', args, { cwd, env: gitEnv(cwd) });
    const [{ stdout }] = await Promise.all([running, pipeline(input, running.child.stdin as NodeJS.WritableStream)]);
    return stdout.trim();
  };
}

/** Announces a repository of the owner's. Git needs `resolve` to find it, and `token` to push. */
export async function announce(
  venue: Venue,
  name: string,
): Promise<{ url: string; resolve: string[]; token: string[] }> {
  await venue.call('/events', { body: owner.sign({ kind: Kind.repository, tags: [['d', name]] }) });
  const url = `http://${venue.host}:${venue.port}/git/${owner.pubkey}/${name}`;
  const proof = btoa(JSON.stringify(owner.sign({ kind: Kind.httpAuth, tags: [['u', url]] })));
  const resolve = ['-c', `http.curloptResolve=${venue.host}:${venue.port}:127.0.0.1`];
  return { url, resolve, token: ['-c', `http.extraHeader=Authorization: Nostr ${proof}`] };
}
