import base from '../../../vitest.config.ts';

export default { test: { ...base.test, include: ['relay/test/harness/sample.ts'], maxWorkers: 1 } };
