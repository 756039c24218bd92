import { expect, test } from 'vitest';
import { checkImports } from './import-rules.js';

const check = (files: Record<string, string>) =>
  checkImports(new Map(Object.entries(files).map(([path, target]) => [path, `import type { X } from '${target}';`])));

test.each([
  ['relay/core/query/a.ts', '../../features/git/index.ts', 'a layer imports only those below it'],
  ['relay/runtime/a.ts', '../core/feature.ts', 'a layer imports only those below it'],
  ['subsystems/git/a.ts', '../../relay/runtime/log.ts', 'a layer imports only those below it'],
  ['subsystems/git/a.ts', '../store/index.ts', 'subsystems never import each other'],
  ['relay/features/git/a.ts', '../groups/state.ts', 'relay/features/groups is used through its index.ts'],
  ['relay/core/a.ts', '../../subsystems/store/read/plan.ts', 'subsystems/store is used through its index.ts'],
  ['relay/ops/doctor/a.ts', '../../features/git/index.ts', 'features are reached through relay.ts'],
])('%s may not import %s', (path, target, rule) => {
  expect(check({ [path]: target })).toEqual([expect.stringContaining(rule)]);
});

test('a feature may use another through its entry file, unless that closes a circle', () => {
  const chain = { 'relay/features/a/x.ts': '../b/index.ts', 'relay/features/b/x.ts': '../c/index.ts' };
  expect(check(chain)).toEqual([]);
  const faults = check({ ...chain, 'relay/features/c/x.ts': '../a/index.ts' });
  expect(faults).toEqual(Array(3).fill(expect.stringContaining('their folders are in a circle')));
});

test('folders are in a circle through their subfolders too', () => {
  expect(check({ 'relay/core/a/deep/x.ts': '../../b/y.ts', 'relay/core/b/deep/x.ts': '../../a/y.ts' })).toHaveLength(2);
});
