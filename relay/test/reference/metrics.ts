import { measured } from '../../runtime/metrics/database.ts';
import { registry } from '../../runtime/metrics/registry.ts';
import { code, page, table } from './markdown.ts';

interface Registered {
  name: string;
  help: string;
  type: string;
  labelNames?: string[];
}

const tableOf = (from: typeof registry): string =>
  table(
    ['Metric', 'Type', 'Labels', 'Meaning'],
    (from.getMetricsAsArray() as unknown as Registered[])
      .filter(({ name }) => name.startsWith('meridian_'))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map(({ name, type, labelNames = [], help }) => [code(name), type, labelNames.map(code).join(', '), help]),
  );

/** Call it once a pod has started, since that registers most of them. */
export function metricsPage(): string {
  return page(
    'Metrics',
    `Set \`MERIDIAN_METRICS_PORT\`, and scrape \`/metrics\` on that port. Anyone who can reach the port can read it. No label
names a community, a key or a kind. [Monitoring](monitoring.md) explains the alerts that are built on these metrics.`,
    '## For each process',
    `With \`--pods\`, one port shows these for all the pods together. Node's usual \`process_\` and \`nodejs_\` metrics come with
them. Where a meaning says "the deployment's", every pod reports the same value, so take the maximum.`,
    tableOf(registry),
    '## For the whole database',
    'Every process reports the same values, so take the maximum over the processes and not the sum.',
    tableOf(measured),
  );
}
