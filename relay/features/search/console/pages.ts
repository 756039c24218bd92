import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Search } from './search.tsx';

export const pages: Pages = {
  search: { view: Search, needs: 'entry', label: 'Search' },
};
