import { Counter, Gauge, type GaugeConfiguration, Registry } from 'prom-client';

/**
 * The process's one registry: give a new metric `registers: [registry]`. A label's values must be few and fixed in
 * the code, so never a community, a key or a kind.
 */
export const registry = new Registry();

/** A value, or one for each value of the next label. */
type Readings = number | { readonly [label: string]: Readings };

interface Reading extends Pick<GaugeConfiguration<string>, 'name' | 'help' | 'aggregator'> {
  readonly labelNames?: string[];
  read(): Readings | Promise<Readings>;
}

function flatten(readings: Readings, labels: string[] = []): [labels: string[], value: number][] {
  if (typeof readings === 'number') return [[labels, readings]];
  return Object.entries(readings).flatMap(([label, inner]) => flatten(inner, [...labels, label]));
}

/** Registers a metric that is read at each scrape. It is a counter if its name ends in `_total`. */
export function expose({ read, ...options }: Reading): void {
  const Type = options.name.endsWith('_total') ? Counter : Gauge;
  const metric: Counter | Gauge = new Type({
    ...options,
    registers: [registry],
    async collect(): Promise<void> {
      const readings = flatten(await read());
      metric.reset();
      for (const [labels, value] of readings) metric.labels(...labels).inc(value);
    },
  });
}
