import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/relay-process.ts';

/** Databases have run these, and will not run them again. A change goes in a new migration. */
const RELEASED = {
  '001_core.sql': '59ab1c91492d815e8936a7e5f1f55631e3c7d34cdba1c98f28c293e3eb0ffffa',
  '002_consumers.sql': 'd881b6d7b465e6749ab734a96f2be315cfb1fcaf03323d7a1279e7d6ffed1dcc',
  '003_search.sql': 'dc99d13309bd690776275b8f212f8d082be6bb5eb11ce94c753ae4a571480297',
  '004_pods.sql': '9cabc48db9edf9aa0422c47bf9c64831939ec72fcf3ece041611fb7a9afaa95b',
  '005_jobs.sql': 'f92fb9b5c988a204e1cf015f18725cd1d0ff4dc16b6ccb77b74e3729485f5250',
  '006_workflows.sql': '4d593bc8d68058254938c1e8c657d8fc8ab7b389620a3f67a46d3efd4084c463',
  '007_media.sql': '7382f6c77cce4cd98cb7a15d411d903b56d0f18298ddcb5edae3618aca49e8eb',
  '008_git.sql': '339aad7aa6bc337be4a1d68a0258494e095c1a1fc1ea74825528da025be6d9f6',
  '009_push.sql': 'cc9ed5060ee72e9ffb7c66b15687b1e8b50b47fa746268889ac375eda412f6a9',
  '010_huddles.sql': 'f17bffe8b39bc8b5672171408795f0dbc79b721a21857127ad46b8190c4d6b93',
  '011_audit.sql': '8942003dbb99d217a2bd880b4bb72450dc7ffa782162a9be8b3c7ace27df1007',
  '012_backup.sql': 'ac1544eb78590f2bfb11a970c3c90c4462431a25bf15d4c9cfb0cc7dafa1898d',
  '013_sync.sql': 'e014d70125bfc2a13d012508c4ac48bc10d5dfaaa51be67b10e68d0964a9d23f',
  '014_hosting.sql': '359cadabe11ba0a39edc47978ff099297696fc2d9c049dd5ec4911189421df8c',
  '015_shards.sql': '51f0e4b5563ee87995860abf970e8cdb555133c78d7df6eafd805fa921f798cb',
  '016_archive.sql': '55e6d7d8f85c2a6334806fd681bcca0a19b13e36face59517b6fdcca9c1b8043',
};

test('the released migrations are frozen, and no other comes among them', () => {
  const folder = join(ROOT, 'migrations');
  const first = readdirSync(folder).filter((name) => name < '017');
  const digests = first.map((name) => [name, hash('sha256', readFileSync(join(folder, name)))]);
  expect(Object.fromEntries(digests)).toEqual(RELEASED);
});
