import { createRequire } from 'node:module';

export const VERSION = (createRequire(import.meta.url)('meridian-relay/package.json') as { version: string }).version;
