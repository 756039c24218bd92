import { test } from 'vitest';
import { followGuide } from '../guides/follow.ts';

test.each(['links.md', 'shared-channels.md'])(
  'the commands of docs/%s print what the page says',
  { timeout: 240_000 },
  (page) => followGuide(`../${page}`),
);
