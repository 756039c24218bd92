export { pushConsumer } from './consumer.ts';
export { derivePushKeys } from './keys.ts';
export { CLASSES, classOf, type Device, PUSH_LIMITS, type PushLease, readLease, TRANSPORTS } from './lease.ts';
export { type LiveLease, PushLeaseStore, pushTables, WAKE } from './leases.ts';
export { termsOfLease } from './terms.ts';
export { sendWakeUp } from './web-push.ts';
