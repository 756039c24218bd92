// Apart from the conditions, so that the socket thread can read a verdict without loading CEL.

/** Whether a condition holds, or why it could not be told. */
export type Verdict = boolean | string;

export const LIMIT_MS = 100;
/** For all the filters that one event meets. */
export const TOTAL_MS = 2000;

export const TIMED_OUT = `it took over ${LIMIT_MS} ms`;
export const NOT_REACHED = `the channel's filters took over ${TOTAL_MS} ms together`;
