import { spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import type { Mode } from '../../../schema/community.ts';
import { nowSeconds, type Tag } from '../../../schema/event.ts';
import { npubOf } from '../../../schema/keys.ts';
import type { Deployment } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import type { Key } from '../support/keys.ts';
import { need } from '../support/tools.ts';
import { type Person, team } from '../workspace/team.ts';

export const HELPER = fileURLToPath(new URL('../../../dist/relay/features/git/credential-helper.js', import.meta.url));
export const ZERO = '0'.repeat(40);
export const SOON = { timeout: 45_000, interval: 200 };

const CONFIG = {
  'user.name': 'Test',
  'user.email': 'test@example.com',
  // Random bytes do not compress, and each commit would start a process to look for garbage.
  'core.compression': '0',
  'maintenance.auto': 'false',
};

interface GitOptions {
  /** Signs in with a ready token, which spares the helper's start. */
  as?: { key: Key };
  config?: Record<string, string>;
  env?: Record<string, string>;
  input?: string;
}

/** A community with its people, and the real git client pointed at the pods on these loopback ports. */
export async function forge(deployment: Deployment, mode: Mode = 'members', ports = [deployment.relay.port]) {
  need('git');
  const people = await team(deployment, mode);
  const { host, id } = people.community;
  const home = mkdtempSync(join(tmpdir(), 'meridian-git-'));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const token = (key: Key) => nip98(key, `http://${host}/git`, 'GET');
  let clock = nowSeconds() - 100;

  /** A working folder. */
  function folder() {
    const path = join(home, randomUUID());
    mkdirSync(path);
    async function attempt(args: string[], { as, config, env, input }: GitOptions = {}) {
      const settings = [
        ...ports.map((port) => ['http.curloptResolve', `${host}:${port}:127.0.0.1`]),
        ...(as ? [['http.extraHeader', `Authorization: ${token(as.key)}`]] : []),
        ...Object.entries({ ...CONFIG, ...config }),
      ];
      const child = spawn('git', [...settings.flatMap(([name, value]) => ['-c', `${name}=${value}`]), ...args], {
        cwd: path,
        env: { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0', ...env },
      });
      child.stdin.on('error', () => {}).end(input);
      const [bytes, errors, [status]] = await Promise.all([
        buffer(child.stdout),
        text(child.stderr),
        once(child, 'close'),
      ]);
      return { ok: status === 0, bytes, errors };
    }
    async function git(args: string[], options?: GitOptions) {
      const { ok, bytes, errors } = await attempt(args, options);
      expect(ok, errors).toBe(true);
      return bytes.toString().trim();
    }
    return {
      path,
      attempt,
      git,
      /** What git says of a command that must fail. */
      async refusal(args: string[], options?: GitOptions) {
        const { ok, errors } = await attempt(args, options);
        expect(ok, errors).toBe(false);
        return errors;
      },
      /** Commits a new file of random bytes, and returns the commit's id. */
      async commit(size = 20) {
        writeFileSync(join(path, randomUUID()), randomBytes(size));
        await git(['add', '.']);
        await git(['commit', '-qm', 'Change']);
        return git(['rev-parse', 'HEAD']);
      },
    };
  }

  const outside = folder();
  return {
    ...people,
    folder,
    outside,
    async init() {
      const made = folder();
      await made.git(['init', '--template=', '-qb', 'main']);
      return made;
    },
    /** Clones and checks the clone. */
    async clone(url: string, as?: Person, ...flags: string[]) {
      const made = folder();
      await made.git(['clone', '-q', '--template=', ...flags, url, '.'], { as });
      await made.git(['fsck', '--strict'], { as });
      return made;
    },
    /** Each ref's id, by name. */
    async refs(url: string, as?: Person) {
      const lines = (await outside.git(['ls-remote', '--refs', url], { as })).split('\n').filter(Boolean);
      return Object.fromEntries(lines.map((line) => line.split('\t').reverse()));
    },
    /** Each call replaces the last announcement of that name. Returns the repository's addresses. */
    async announce(by: Person, name: string, ...tags: Tag[]) {
      await by.post(30_617, [['d', name], ...tags], '', clock++);
      const path = `/git/${by.pubkey}/${name}`;
      const urls = ports.map((port) => `http://${host}:${port}${path}`);
      return { path, url: urls[0], urls, grasp: `http://${host}:${ports[0]}/${npubOf(by.pubkey)}/${name}.git` };
    },
    /** Sends one update and a pack as they are, which git would not, and returns the answer. */
    async rawPush(path: string, { key }: Person, update: string, pack: Uint8Array) {
      const line = `${update}\0 report-status`;
      const head = `${(Buffer.byteLength(line) + 4).toString(16).padStart(4, '0')}${line}0000`;
      const headers = { host, authorization: token(key) };
      const sent = request({
        host: '127.0.0.1',
        port: ports[0],
        path: `${path}/git-receive-pack`,
        method: 'POST',
        headers,
      });
      return text((await once(sent.end(Buffer.concat([Buffer.from(head), pack])), 'response'))[0]);
    },
    /** Lets the hour pass for which replaced objects are kept, and waits for the sweep. */
    async sweep() {
      const sql = deployment.store.tables;
      await sql`update git_litter set due = now() where community = ${id}`;
      await expect.poll(async () => (await sql`select from git_litter where community = ${id}`).length, SOON).toBe(0);
    },
    /** Lets the day pass for which upkeep sleeps. */
    wakeUpkeep: () => deployment.store.tables`update jobs set due = now() where community = ${id} and not held`,
  };
}
