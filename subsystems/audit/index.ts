export { auditTables, Chain } from './chain.ts';
export { AUDIT, auditConsumer } from './consumer.ts';
export { type ChainHead, type CheckEvents, headOf } from './format.ts';
export { checkProof, type Proven, prove } from './proof.ts';
export { type AuditReader, listEntries, readStored } from './reader.ts';
export { type Report, type VerifyRange, verify } from './verify.ts';
