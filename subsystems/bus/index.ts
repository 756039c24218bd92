export { Bus, type Topic } from './bus.ts';
export { probeBus } from './probe.ts';
export { type OpenWire, RedisConnections, type Wire, type WireEvents } from './wire.ts';
