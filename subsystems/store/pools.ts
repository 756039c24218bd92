/** The most connections in each of a process's pools to one database. */
export const POOL_SIZES = { control: 3, reads: 5, writes: 6, searches: 4, cursors: 6, jobs: 4, probe: 1 };

export const POD_CONNECTIONS = Object.values(POOL_SIZES).reduce((sum, size) => sum + size);
