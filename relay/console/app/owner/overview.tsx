import type { JSX } from 'preact';
import type { Stats } from '../../../runtime/metrics/activity.ts';
import { manage } from '../client/http.ts';
import { useLag } from '../client/lag.ts';
import { useLoad } from '../client/load.ts';
import { identity } from '../client/session.ts';
import { counted, formatDuration, formatNumber, Table } from '../ui/data.tsx';
import { Listing } from '../ui/listing.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Await, Status } from '../ui/states.tsx';
import { Chart } from './chart.tsx';

function Charts({ stats }: { stats: Stats }): JSX.Element {
  const { step_seconds: step, connections, events, refusals } = stats;
  const rates = (counts: number[]): number[] => counts.map((count) => count / step);
  return (
    <div class="charts">
      <Chart title="Connections" values={connections} stepSeconds={step} />
      <Chart title="Events a second" values={rates(events)} stepSeconds={step} />
      <Chart title="Refusals a second" values={rates(refusals)} stepSeconds={step} tone="bad" />
    </div>
  );
}

export function Overview(): JSX.Element {
  // Each call takes a signature, which any other signer may show to its user.
  const stats = useLoad(() => manage('getstats'), [], identity.value?.type === 'browser' ? 2000 : 10_000);
  const lag = useLag();
  return (
    <Page
      title="Overview"
      lead={`This community, live${stats.value ? `, on ${counted(stats.value.pods, 'pod')}` : ''}.`}
    >
      <Await for={stats}>{(value) => <Charts stats={value} />}</Await>
      <div class="columns">
        <Listing
          title="Consumers"
          lead="How far behind the log each one is."
          of={{ ...lag, value: lag.value && Object.entries(lag.value) }}
          none="No consumers"
          columns={{
            Name: ([name]) => name,
            State: ([, { state }]) => <Status of={state} />,
            Lag: ([, { lag_seconds }]) => formatDuration(lag_seconds),
          }}
        />
        {stats.value && (
          <Card title="Refusals" lead="On WebSockets, in the time that the charts show.">
            <Table
              rows={Object.entries(stats.value.causes).sort(([, a], [, b]) => b - a)}
              none="Nothing was refused"
              columns={{ Cause: ([cause]) => <code>{cause}</code>, Count: ([, count]) => formatNumber(count) }}
            />
          </Card>
        )}
      </div>
    </Page>
  );
}
