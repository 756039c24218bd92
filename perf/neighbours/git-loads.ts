import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, nip98 } from '../../relay/test/support/http.ts';
import { Kind } from '../../schema/kinds.ts';
import { gitIn } from '../load/git.ts';
import { owner, publish, times } from '../load/venue.ts';
import { openCommunity } from './communities.ts';
import { type Load, load, type Stage } from './load.ts';

const REPOSITORIES = 100;
const pathOf = (index: number): string => `/git/${owner.pubkey}/r${index % REPOSITORIES}`;
const pktLine = (line: string): string => (line.length + 4).toString(16).padStart(4, '0') + line;
const signedIn = (host: string): Record<string, string> => ({
  authorization: nip98(owner, `http://${host}/git`, 'GET'),
});

/** A community with empty repositories, and the body of a push that has a commit for each version of one file. */
async function preparePush(
  stage: Stage,
  versions: Buffer[],
): Promise<{ host: string; port: number; tip: string; push: Buffer }> {
  const cwd = mkdtempSync(join(stage.folder, 'git-'));
  const git = gitIn(cwd);
  await git(['init', '-q', '--bare']);
  const commit =
    'commit refs/heads/main\ncommitter Test <test@example.com> 1700000000 +0000\ndata 0\nM 644 inline file\n';
  await git(
    ['fast-import', '--quiet'],
    versions.flatMap((version) => [`${commit}data ${version.length}\n`, version]),
  );
  const tip = await git(['rev-parse', 'main']);
  const name = await git(['pack-objects', '-q', '--revs', join(cwd, 'push')], [`${tip}\n`]);
  const command = `${pktLine(`${'0'.repeat(40)} ${tip} refs/heads/main\0 report-status`)}0000`;
  const venue = await openCommunity(stage);
  await publish(
    await venue.connect(),
    times(REPOSITORIES, (index) => owner.sign({ kind: Kind.repository, tags: [['d', `r${index}`]] })),
  );
  const push = Buffer.concat([Buffer.from(command), readFileSync(join(cwd, `push-${name}.pack`))]);
  return { host: venue.host, port: venue.port, tip, push };
}

export const GIT_LOADS: Load[] = [
  load({
    name: 'pushes',
    about: '4 pushes at once of a small pack that holds two versions of a 307 MB file',
    prepare(stage) {
      const first = Buffer.alloc(307_000_000, randomBytes(1000));
      return preparePush(stage, [first, Buffer.concat([first, randomBytes(1000)])]);
    },
    play(noise, { host, push }) {
      let next = 0;
      return noise.clients(4, (index) =>
        noise.call(index, `${pathOf(next++)}/git-receive-pack`, { headers: signedIn(host), body: Buffer.from(push) }),
      );
    },
  }),
  load({
    name: 'clones',
    about: '50 clones of 40 MB are never read, and 8 others are',
    async prepare(stage) {
      const { host, port, tip, push } = await preparePush(
        stage,
        times(4, () => randomBytes(10_000_000)),
      );
      const { text } = await call(port, `${pathOf(0)}/git-receive-pack`, { host, headers: signedIn(host), body: push });
      if (!text.includes('ok refs/heads/main')) throw new Error(`The push got ${text}`);
      return { host, tip };
    },
    play(noise, { tip }) {
      const [path, body] = [`${pathOf(0)}/git-upload-pack`, `${pktLine(`want ${tip}\n`)}0000${pktLine('done\n')}`];
      return noise.clients(58, (index) => noise[index < 8 ? 'call' : 'abandon'](index, path, { body }));
    },
  }),
];
