// BIP-340 in AssemblyScript. All memory is laid out at start, zeroed, and values are passed by address.
// The host calls `verify` and sign.ts. The rest is exported so that tests reach the very code that ships.
export { CAPACITY } from './authors';
export { BASE_CAPACITY } from './base';
export { deposit, settle } from './buckets';
export { isOdd, isZero, normalize, readField } from './canonical';
export { combine, mul, sqr, sub } from './field';
export { liftEach } from './lift';
export { addWideTerm, beginSum, finishSum } from './msm';
export { addAffine, double } from './point';
export { invert } from './power';
export { addWeighted, isBelowOrder, split } from './scalar';
export { verify } from './search';
export { keepKey, makePoints, makeSignatures, SLOTS } from './sign';
export { ACCEPTED, checkTogether, INPUT, liftNonces, readSignatures, WEIGHTS } from './signatures';
export { sqrTriple } from './triple';
