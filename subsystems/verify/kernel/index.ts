// BIP-340 verification in AssemblyScript. All memory is laid out at start, zeroed, and values are passed by address.
// The host calls `verify` alone. The other functions are exported so that tests reach the very code that ships.
export { CAPACITY } from './authors';
export { deposit, settle } from './buckets';
export { isOdd, isZero, normalize, readField } from './canonical';
export { combine, mul, sqr, sub } from './field';
export { liftEach } from './lift';
export { addWideTerm, beginSum, finishSum } from './msm';
export { addAffine, double } from './point';
export { invert } from './power';
export { addWeighted, isBelowOrder, split } from './scalar';
export { verify } from './search';
export { ACCEPTED, checkTogether, INPUT, liftNonces, readSignatures, WEIGHTS } from './signatures';
export { sqrTriple } from './triple';
