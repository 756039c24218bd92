import { createHash } from 'node:crypto';
import { register } from 'node:module';

// welshman is written for bundlers and browsers. This gives it the two things that it lacks here.

/** Its peer is version 1 of @noble/curves, whose paths have no extension. The relay's own is version 2. */
const resolve = `export const resolve = (name, context, next) =>
  next(context.parentURL?.includes('/@welshman/') ? name.replace('@noble/curves/', 'noble-curves-1/') : name, context);`;
register(`data:text/javascript,${encodeURIComponent(resolve)}`);

// Outside a browser its negentropy takes the global `crypto` for Node's module.
Object.assign(globalThis.crypto, { createHash });
