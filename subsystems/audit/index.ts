export { auditTables, Chain } from './chain.ts';
export { AUDIT, auditConsumer } from './consumer.ts';
export { type CheckEvents, type Head, headOf } from './format.ts';
export { checkProof, type Proof, type Proven, prove } from './proof.ts';
export { type AuditReader, type ListedEntry, listEntries, readStored } from './reader.ts';
export { type Report, type Scope, verify } from './verify.ts';
