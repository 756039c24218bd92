import { expect, test, vi } from 'vitest';
import { IndexKeys } from './index-keys.ts';

test('a long list of tags that was prepared in parts has the same keys, and none is left to hash', () => {
  const tags = Array.from({ length: 1201 }, (_, i) => [i % 7 ? 't' : 'unindexed', `${i}`]);
  const keys = new IndexKeys('salt');
  const expected = tags.filter(([name]) => name === 't').map(([name, value]) => keys.tag(name, value));
  expect([...keys.prepareTags(tags)]).toHaveLength(3);
  const hashing = vi.spyOn(keys, 'tag');
  const prepared = keys.tags(tags);
  expect(prepared).toEqual(expected);
  expect(hashing).not.toHaveBeenCalled();
  // A commit adds to the list, and may be tried again.
  prepared.push('other');
  expect(keys.tags(tags)).toEqual(expected);
});
