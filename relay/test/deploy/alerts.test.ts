import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../support/relay-process.ts';
import { useProcesses } from './processes.ts';

const RULES = join(ROOT, 'helm/files/alerts.yaml');
const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];
const processes = useProcesses();

const stage = (name: string, quick: string) => ({
  [`meridian_stage_seconds_bucket stage="${name}",le="0.25"`]: quick,
  [`meridian_stage_seconds_bucket stage="${name}",le="1"`]: quick,
  [`meridian_stage_seconds_bucket stage="${name}",le="5"`]: '0+1000x20',
  [`meridian_stage_seconds_bucket stage="${name}",le="+Inf"`]: '0+1000x20',
});

/** Twenty minutes of a busy pod that is just inside every threshold, in promtool's notation, a sample a minute. */
const HEALTHY = {
  up: '1x20',
  meridian_ready: '1x20',
  meridian_database_up: '1x20',
  meridian_bus_up: '1x20',
  'meridian_queue_depth queue="commit"': '50x20',
  'meridian_stage_seconds_count stage="commit"': '0+1000x20',
  ...stage('commit', '0+995x20'),
  ...stage('query', '0+995x20'),
  meridian_errors_total: '0+2x20',
  meridian_histories_lost_total: '1x20',
  'meridian_consumer_lag_seconds consumer="search"': '290x20',
  meridian_job_wait_seconds: '290x20',
  meridian_thread_busy_seconds_total: '0+50x20',
  process_resident_memory_bytes: '79x20',
  meridian_memory_limit_bytes: '100x20',
  process_open_fds: '79x20',
  process_max_fds: '100x20',
};

/** What differs from that, and every alert that then fires. */
const CASES: [change: Record<string, string>, ...alerts: string[]][] = [
  [{}],
  [{ meridian_ready: '1x18 0 0', up: '1x18 0 0', meridian_bus_up: '1x18 0 0', meridian_database_up: '1x19 0' }],
  [{ 'meridian_queue_depth queue="commit"': '0x20', 'meridian_stage_seconds_count stage="commit"': '5x20' }],
  [{ meridian_job_wait_seconds: Array(21).fill('NaN').join(' ') }],
  [{ meridian_ready: '0x20' }, 'MeridianDown', 'MeridianPodUnready'],
  [{ meridian_ready: '0x20', 'meridian_ready instance="b"': '1x20' }, 'MeridianPodUnready'],
  [{ up: '0x20', meridian_ready: '1 stale' }, 'MeridianDown', 'MeridianProcessDown'],
  [{ meridian_database_up: '0x20' }, 'MeridianDatabaseDown'],
  [{ 'meridian_stage_seconds_count stage="commit"': '5x20' }, 'MeridianCommitsStalled'],
  [{ meridian_histories_lost_total: '0x10 1x9' }, 'MeridianHistoryLost'],
  [{ meridian_bus_up: '0x20' }, 'MeridianBusDown'],
  [{ meridian_errors_total: '0+4x20' }, 'MeridianErrors'],
  [stage('commit', '0+980x20'), 'MeridianSlowCommits'],
  [stage('query', '0+980x20'), 'MeridianSlowQueries'],
  [{ 'meridian_consumer_lag_seconds consumer="search"': '310x20' }, 'MeridianConsumerLag'],
  [{ meridian_job_wait_seconds: '310x20' }, 'MeridianJobsWaiting'],
  [{ meridian_thread_busy_seconds_total: '0+57x20' }, 'MeridianSaturated'],
  [{ process_resident_memory_bytes: '81x20' }, 'MeridianMemory'],
  [{ process_open_fds: '81x20' }, 'MeridianOpenFiles'],
];

function seriesOf([key, values]: [string, string]) {
  const [name, labels = ''] = key.split(' ');
  return { series: `${name}{job="meridian",${labels.includes('instance') ? '' : 'instance="a",'}${labels}}`, values };
}

test('each alert fires on its own trouble, and on nothing else', async () => {
  const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
  const tests = CASES.map(([change, ...alerts]) => {
    const exp_samples = alerts.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 }));
    return {
      name: JSON.stringify(change),
      interval: '1m',
      input_series: Object.entries({ ...HEALTHY, ...change }).map(seriesOf),
      promql_expr_test: [{ expr, eval_time: '20m', exp_samples }],
    };
  });
  const file = join(processes.folder(), 'tests.json');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  await processes.run(['promtool', 'test', 'rules', file]);
  expect(new Set(CASES.flatMap(([, ...alerts]) => alerts))).toEqual(new Set(rules.map(({ alert }) => alert)));
});

test('each alert links to its entry in the runbook', () => {
  const page = readFileSync(join(ROOT, 'docs/monitoring.md'), 'utf8');
  expect(page.match(/(?<=^### )Meridian\w+/gm)).toEqual(rules.map(({ alert }) => alert));
  for (const { alert, annotations } of rules)
    expect(annotations.runbook).toBe(`docs/monitoring.md#${alert.toLowerCase()}`);
});
