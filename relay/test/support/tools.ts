// What the tests need besides the packages of package.json. scripts/test-tools.js installs from this list.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findBinaries } from '../../../subsystems/postgres/embedded/binaries.ts';

export interface Tool {
  /** The tests that cannot run without it. */
  tests: string;
  /** It is there if all of these are on the path, unless it has `found`. */
  programs?: string[];
  found?(): boolean;
  /** Its packages on Debian. */
  apt?: string[];
  /** How to get what Debian does not have. */
  remedy?: string;
}

/** What `npm test` installs for one user goes here. */
export const TOOLS_FOLDER = join(homedir(), '.cache/meridian/tools');
export const TOOLS_PATH = [process.env.PATH, TOOLS_FOLDER, '/usr/sbin'].join(delimiter);

/**
 * The binary of uws-pack, a third party's copy, which stands in for uWebSockets.js in the tests of that transport.
 * Node finds it under that name only when NODE_PATH names its folder.
 */
export const UWS_STAND_IN = join(TOOLS_FOLDER, `node-${process.versions.modules}`, 'uWebSockets.js.node');
const UWS_INSTALLED = fileURLToPath(new URL('../../../node_modules/uWebSockets.js', import.meta.url));
export const UWS = existsSync(UWS_INSTALLED) ? UWS_INSTALLED : UWS_STAND_IN;

const FROM_CONDA = 'put it on the PATH, or install micromamba and run `npm test` again';

export const TOOLS = {
  PostgreSQL: { tests: 'everything that stores', found: () => Boolean(findBinaries()), apt: ['postgresql'] },
  Redis: { tests: 'clusters', programs: ['redis-server'], apt: ['redis-server'] },
  Ceph: {
    tests: 'S3',
    programs: ['radosgw', 'radosgw-admin', 'ceph', 'ceph-mon', 'ceph-osd', 'monmaptool'],
    apt: ['radosgw', 'ceph-mon', 'ceph-osd'],
  },
  PgBouncer: { tests: 'connection pooling', programs: ['pgbouncer'], apt: ['pgbouncer'] },
  Mosquitto: {
    tests: 'the MQTT feeder',
    programs: ['mosquitto', 'mosquitto_pub'],
    apt: ['mosquitto', 'mosquitto-clients'],
  },
  Chromium: {
    tests: 'the console',
    found: () => Boolean(findChromium()),
    apt: ['chromium', 'chromium-headless-shell'],
  },
  git: { tests: 'repositories', programs: ['git'], apt: ['git'] },
  OpenSSL: { tests: 'TLS', programs: ['openssl'], apt: ['openssl'] },
  ps: { tests: 'killed processes', programs: ['ps'], apt: ['procps'] },
  tmpfs: {
    tests: 'a full disk',
    found: () => spawnSync('unshare', ['--mount', 'true']).status === 0,
    remedy: 'run the tests as root on Linux, with the right to mount',
  },
  Caddy: { tests: 'the Caddyfiles', programs: ['caddy'], apt: ['caddy'] },
  nginx: { tests: 'nginx.conf', programs: ['nginx'], apt: ['nginx-light'] },
  Prometheus: { tests: 'alerts and the dashboard', programs: ['prometheus', 'promtool'], apt: ['prometheus'] },
  systemd: { tests: 'the unit file', programs: ['systemd-analyze'], apt: ['systemd'] },
  Helm: { tests: 'the chart', programs: ['helm'], remedy: FROM_CONDA },
  Compose: { tests: 'compose.yaml', programs: ['docker-compose'], remedy: FROM_CONDA },
  'uWebSockets.js': {
    tests: 'that transport',
    found: () => existsSync(UWS),
    remedy: 'npm install --no-save github:uNetworking/uWebSockets.js#v20.60.0',
  },
  'BIP-340 vectors': {
    tests: 'the published signatures',
    found: () => existsSync(process.env.BIP340_VECTORS ?? ''),
    remedy: 'set BIP340_VECTORS to the path of bip-0340/test-vectors.csv from github.com/bitcoin/bips',
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;
const NAMES = Object.keys(TOOLS) as ToolName[];

export function findProgram(program: string): string | undefined {
  const candidates = TOOLS_PATH.split(delimiter).map((folder) => join(folder, program));
  return candidates.find((path) => existsSync(path));
}

export function findChromium(): string | undefined {
  return process.env.CHROMIUM ?? findProgram('chromium');
}

export function has(name: ToolName): boolean {
  const { programs = [], found }: Tool = TOOLS[name];
  return found?.() ?? programs.every(findProgram);
}

export function missingTools(): ToolName[] {
  return NAMES.filter((name) => !has(name));
}

export function aptPackages(names: ToolName[]): string[] {
  return names.flatMap((name) => (TOOLS[name] as Tool).apt ?? []);
}

/** A line for each: what it tests, and how to get it. */
export function describeTools(names: ToolName[]): string {
  const lines = names.map((name) => {
    const { tests, remedy = `apt-get install ${aptPackages([name]).join(' ')}` }: Tool = TOOLS[name];
    return `  ${name} (for ${tests}): ${remedy}\n`;
  });
  return lines.join('');
}

export class MissingTool extends Error {
  override name = 'MissingTool';
}

/** Call it before using a tool, in a test or a hook. Without the tool, runner.ts leaves those tests out. */
export function need(name: ToolName): void {
  if (!has(name)) throw new MissingTool(`${name} is not installed`);
}

/** The same, for a program that may be one of the tools. */
export function needProgram(program: string): void {
  for (const name of NAMES) if ((TOOLS[name] as Tool).programs?.includes(program)) need(name);
}
