import type { JSX } from 'preact';
import type { Stats } from '../../../runtime/metrics/activity.ts';
import { manage } from '../client/http.ts';
import { useLag } from '../client/lag.ts';
import { useLoad } from '../client/load.ts';
import { signsSilently } from '../client/session.ts';
import { counted, formatDuration, formatNumber, Table } from '../ui/data.tsx';
import { Listing } from '../ui/listing.tsx';
import { Await, Card, Page, Status } from '../ui/page.tsx';

const HEIGHT = 40;

/** The next of 1, 2, 5, 10, 20 and so on. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

interface Props {
  title: string;
  values: number[];
  stepSeconds: number;
  tone?: 'bad';
}

function Chart({ title, values, stepSeconds, tone }: Props): JSX.Element {
  const peak = Math.max(...values);
  const top = roundUp(peak);
  const width = values.length - 1;
  const line = values.map((value, at) => `${at} ${(HEIGHT * (1 - value / top)).toFixed(2)}`).join('L');
  return (
    <section class={`card chart ${tone ?? ''}`} aria-label={title}>
      <h2>{title}</h2>
      <strong>{formatNumber(values[width])}</strong>
      <small>scale to {formatNumber(top)}</small>
      <svg viewBox={`0 0 ${width} ${HEIGHT}`} preserveAspectRatio="none" role="img" aria-label={`The peak was ${peak}`}>
        <path d={`M0 ${HEIGHT}L${line}V${HEIGHT}z`} />
        <path d={`M${line}`} />
      </svg>
      <footer>
        <small>{formatNumber((values.length * stepSeconds) / 60)} min ago</small>
        <small>now</small>
      </footer>
    </section>
  );
}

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
  const stats = useLoad(() => manage('getstats'), [], signsSilently() ? 2000 : 10_000);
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
