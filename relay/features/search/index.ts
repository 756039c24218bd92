import { searchIndexer, searchTables } from '../../../subsystems/search/index.ts';
import type { Feature } from '../../core/feature.ts';
import { IndexSearcher } from './searcher.ts';

export const search: Feature = {
  name: 'search',
  tables: searchTables,
  consumers: () => [searchIndexer],
  searcher: (access, requester, limit) => new IndexSearcher(access, requester, limit),
  information: () => ({ supported_nips: [50] }),
};
