import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  huddle: { view: lazy(async () => (await import('./huddle.tsx')).Huddle), needs: 'key' },
};
