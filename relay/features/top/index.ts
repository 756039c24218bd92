import type { Feature } from '../../core/feature.ts';
import { isFromOperator } from '../../runtime/local-pod.ts';
import { addTopCommand, TOP_PATH } from './cli.ts';
import { readTop, TOP_METHODS, talliesFor } from './methods.ts';
import { TICK_MS, talliesOf } from './pod-tallies.ts';

export const top: Feature<typeof TOP_METHODS> = {
  name: 'top',
  onStored(tenant) {
    const tallies = talliesFor(tenant);
    return (submission) => tallies.count(tenant, submission);
  },
  tasks: ({ pod }) => [{ everyMs: TICK_MS, run: () => talliesOf(pod).tick() }],
  methods: TOP_METHODS,
  unboundRoutes(app, { pod, tenants }) {
    /**
     * Tells `meridian top` who wrote the most in a community in the last hour.
     * @route GET /usage/top
     * @who The operator
     * @auth operator
     * @query community The community's number.
     */
    app.get(TOP_PATH, async ({ req }, next) => {
      const asked = isFromOperator(pod.settings.secret as Buffer, req.header('authorization'));
      const tenant = asked && (await tenants.load(Number(req.query('community'))));
      return tenant ? Response.json(await readTop(tenant)) : next();
    });
  },
  cli: addTopCommand,
};
