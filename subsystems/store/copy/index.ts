export { remask } from '../index-keys.ts';
export { readSegments } from '../read/archived.ts';
export { type CommunityRow, IncomingCommunity, isRestoring, readStanding } from './arrival.ts';
export { type Cipher, inSnapshot, type Range, readRows, readStored } from './reader.ts';
export { reseal, resealShards } from './reseal.ts';
export { BadRows, countRows, decodeRows } from './rows.ts';
export { TABLES, type Table } from './tables.ts';
export { RowWriter } from './writer.ts';
