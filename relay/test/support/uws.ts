import { vi } from 'vitest';
import type * as Original from '../../core/transport/uws-library.ts';
import { UWS } from './tools.ts';

/** A mock of uws-library.ts, for a test that runs that transport in its own process, where NODE_PATH is already read. */
export const withTestBuild = ({ loadLibrary }: typeof Original) => ({ loadLibrary: vi.fn(() => loadLibrary(UWS)) });
