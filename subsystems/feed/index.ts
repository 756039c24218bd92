export { feedConsumer } from './consumer.ts';
export { FeedStore, type Range, type StoredMark } from './feed-store.ts';
export { classesOf, feedTables, prefixOf } from './tables.ts';
