import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { workspace } from '../sdk/support.ts';
import { ROOT } from '../support/relay-process.ts';
import { batchOf } from '../support/streams.ts';

const site = workspace();
const page = readFileSync(join(ROOT, 'docs/streams.md'), 'utf8');
const [program, output, batch] = Array.from(page.matchAll(/^```(?:js|text)\n(.*?)^```/gms), ([, block]) => block);

test('the program of docs/streams.md prints what the page says, and ends', async () => {
  // Within the package, its own name resolves to it.
  const options = { cwd: ROOT, env: site.owner.env };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
  expect(stdout).toBe(output);
});

test('its batch is one that the other tests send', () => {
  expect(batch.replace(/\s/g, '')).toBe(batchOf(1, [['t', '21']]).toString('hex'));
});
