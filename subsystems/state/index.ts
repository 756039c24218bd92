export { RedisStateServer } from './redis.ts';
export { MemoryStateServer, type StateServer } from './server.ts';
export { SharedState, type StateConnection } from './shared.ts';
export { MemoryTtlStore, type TtlStore } from './ttl-store.ts';
export { Counter, RateWindows, type Resource } from './windows.ts';
