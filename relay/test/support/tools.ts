// What the tests need besides the packages of package.json. scripts/test-tools.js installs from this list.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findBinaries } from '../../../subsystems/store/embedded/binaries.ts';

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
  Chromium: { tests: 'the console', found: () => Boolean(findChromium()), apt: ['chromium'] },
  git: { tests: 'repositories', programs: ['git'], apt: ['git'] },
  OpenSSL: { tests: 'TLS', programs: ['openssl'], apt: ['openssl'] },
  ps: { tests: 'killed processes', programs: ['ps'], apt: ['procps'] },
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
  return (Object.keys(TOOLS) as ToolName[]).filter((name) => !has(name));
}
