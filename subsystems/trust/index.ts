export { FollowGraph, type Reach } from './graph.ts';
export { type ListHead, ListStore, trustConsumer, trustTables } from './lists.ts';
