// A warm clone of a 100 MB repository, from Meridian and from `git http-backend` in alternating rounds.

import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { announce, gitEnv, gitIn } from '../load/git.ts';
import { judge, quantile, spreadOf } from '../load/statistics.ts';
import { Venue } from '../load/venue.ts';
import { startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { serveBackend } from './backend.ts';

const [COMMITS, FILES_EACH, FILE_BYTES] = [100, 50, 20_000];
const ROUNDS = 6;
const PUSHES = 50;
const BAR = 1.5;

const folder = temporaryFolder();
const git = gitIn(folder);

/** For `git fast-import`. Random bytes cost the client least, which leaves most of the time to the server. */
function* history(): Generator<string | Buffer> {
  for (let commit = 0; commit < COMMITS; commit++) {
    yield `commit refs/heads/main\ncommitter Test <test@example.com> ${1_700_000_000 + commit} +0000\ndata 0\n`;
    for (let file = 0; file < FILES_EACH; file++) {
      yield `M 644 inline ${commit}/${file}\ndata ${FILE_BYTES}\n`;
      yield randomBytes(FILE_BYTES);
    }
  }
}

async function timed(args: string[]): Promise<number> {
  const started = performance.now();
  await git(args);
  return (performance.now() - started) / 1000;
}

async function clone(url: string, options: string[]): Promise<number> {
  const seconds = await timed([...options, 'clone', '-q', '--bare', url, 'copy']);
  const [ours, theirs] = await Promise.all(['copy', 'source'].map((name) => git(['-C', name, 'rev-parse', 'main'])));
  if (ours !== theirs) throw new Error(`${url} gave another tip`);
  rmSync(join(folder, 'copy'), { recursive: true });
  return seconds;
}

await using relay = await startMeridian();
const backend = await serveBackend(folder, gitEnv(folder));
await git(['init', '-q', '--bare', '-b', 'main', 'source']);
await git(['-C', 'source', '-c', 'core.compression=0', 'fast-import', '--quiet'], history());
await git(['-C', 'source', 'repack', '-qadb', '--window=0']);

const { url, resolve, token } = await announce(await Venue.create({ relay }, 'git', 'open'), 'big');
const pushed = await timed(['-C', 'source', ...resolve, ...token, '-c', 'pack.window=0', 'push', '-q', url, 'main']);

const urls = [url, `http://127.0.0.1:${(backend.address() as AddressInfo).port}/source`];
const times: number[][] = [[], []];
for (const each of urls) await clone(each, resolve);
for (let round = 0; round < ROUNDS; round++)
  for (const side of round % 2 === 0 ? [0, 1] : [1, 0]) times[side].push(await clone(urls[side], resolve));

const [ours, theirs] = times.map((series) => quantile(series, 0.5));
const ratios = times[0].map((seconds, round) => seconds / times[1][round]);
const ratio = spreadOf(ours / theirs, ratios);
const [value, low, high] = [ratio.value, ratio.low, ratio.high].map((figure) => figure.toFixed(2));
console.log(`${(COMMITS * FILES_EACH * FILE_BYTES) / 1e6} MB in ${COMMITS} commits, pushed in ${pushed.toFixed(2)} s
warm bare clone, median of ${ROUNDS}: Meridian ${ours.toFixed(2)} s, git http-backend ${theirs.toFixed(2)} s
ratio ${value} (rounds ${low} to ${high}); the bar of ${BAR} is ${judge(ratio, BAR, 'lower')}
anonymous, loopback, no TLS, ${relay.transport}; ${await git(['version'])}; ${availableParallelism()} cores (${process.arch}), Node ${process.version}`);

for (let push = 0; push < PUSHES; push++) {
  const commit = `commit refs/heads/main\ncommitter Test <test@example.com> ${1_800_000_000 + push} +0000\ndata 0\n`;
  await git(['-C', 'source', 'fast-import', '--quiet'], [`${commit}from main^0\nM 644 inline more/${push}\ndata 0\n`]);
  await git(['-C', 'source', ...resolve, ...token, 'push', '-q', url, 'main']);
}
const later: number[] = [];
for (let round = 0; round < 3; round++) later.push(await clone(url, resolve));
console.log(`after ${PUSHES} more pushes, median of 3: Meridian ${quantile(later, 0.5).toFixed(2)} s`);
