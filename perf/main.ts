import { writeFileSync } from 'node:fs';
import { InvalidArgumentError, Option } from 'commander';
import { chartOf } from './harness/chart.ts';
import { benchmark, eventsOption, namesIn, numberIn } from './harness/options.ts';
import type { Result } from './harness/result.ts';
import { stopOnSignal } from './harness/stop.ts';
import { type Outcome, runSuite, WORKLOADS } from './harness/suite.ts';
import { closingText, resultText } from './harness/text.ts';
import { cachedDataset } from './load/dataset.ts';
import { OPEN_NOTES } from './load/traffic.ts';
import { type Deployment, startPod } from './relays/cluster-pod.ts';
import { type Relay, runningRelay } from './relays/relay.ts';
import { addBallast } from './workloads/ballast.ts';
import type { Workload } from './workloads/workload.ts';
import { workspaceCommand } from './workspace/command.ts';

interface Options extends Deployment {
  only?: Workload[];
  events: number;
  ballast: number;
  chart?: string;
  rounds: number;
  seconds: number;
  against?: URL;
  againstPid?: number[];
  url?: URL;
  pid?: number[];
  json?: true;
}

const NAMES = WORKLOADS.map((workload) => workload.name);

function parsePids(text: string): number[] {
  return text.split(',').map(numberIn(1, 2 ** 22, 'whole number'));
}

function parseUrl(text: string): URL {
  if (text.startsWith('ws://') && URL.canParse(text)) return new URL(text);
  throw new InvalidArgumentError('Give an address that starts with ws://.');
}

const log = console.error;

async function run(options: Options, relays: Relay[]): Promise<void> {
  const { rounds, seconds, json } = options;
  const traffic = OPEN_NOTES;
  if (options.against) relays.push(await runningRelay(options.against, options.againstPid));
  const dataset = cachedDataset(traffic, options.events, log);
  relays.unshift(await (options.url ? runningRelay(options.url, options.pid) : startPod(options)));
  if (options.ballast > 0) log(`loading ${options.ballast} older events`);
  await addBallast(relays, traffic, options.ballast, dataset.start);

  const outcomes: Outcome[] = [];
  const print = json ? log : console.log;
  for await (const outcome of runSuite(options.only ?? WORKLOADS, { relays, traffic, dataset, rounds, seconds }, log)) {
    outcomes.push(outcome);
    print('error' in outcome ? `${outcome.workload} FAILED: ${outcome.error}\n` : `${resultText(outcome)}\n`);
  }
  const results = outcomes.filter((outcome): outcome is Result => !('error' in outcome));
  if (results.length > 0) print(closingText(results));
  if (options.chart) writeFileSync(options.chart, chartOf(results));
  if (json) console.log(JSON.stringify(outcomes, null, 2));
  if (results.length < outcomes.length) process.exitCode = 1;
}

const relays: Relay[] = [];
const program = benchmark(
  'perf',
  'Measures Meridian, alone or against another relay in alternating rounds. It publishes a great many events, ' +
    'so use only relays that you can throw away. A relay that already holds the data set is not loaded again.',
)
  .option('--against <ws-url>', 'a running relay to compare with', parseUrl)
  .option('--against-pid <pids>', 'its processes (default: those that listen on its port)', parsePids)
  .option('--url <ws-url>', 'measure this running relay instead of starting Meridian', parseUrl)
  .option('--pid <pids>', 'its processes (default: those that listen on its port)', parsePids)
  .addOption(new Option('--data-dir <folder>', "keep Meridian's data here for the next run").conflicts('url'))
  .addOption(new Option('--single', 'start a single pod, and not a pod of a cluster').conflicts('url'))
  .addOption(
    new Option('--two-pods', "send the busy workloads' writes to a second pod").conflicts(['url', 'single', 'dataDir']),
  )
  .option('--only <names>', `some of ${NAMES.join(',')}`, namesIn(WORKLOADS))
  .addOption(eventsOption())
  .option('--ballast <count>', 'older events to store first', numberIn(0, 1e9, 'whole number'), 0)
  .option('--rounds <count>', 'rounds for each relay', numberIn(1, 100, 'whole number'), 5)
  .option('--seconds <seconds>', 'the length of a round', numberIn(0.1, 10, 'number'), 1.5)
  .option('--chart <file>', 'draw the ratios as SVG')
  .option('--json', 'print the results as JSON, and the text on standard error')
  .enablePositionalOptions()
  .action((options: Options) => run(options, relays));
program.addCommand(workspaceCommand.copyInheritedSettings(program));

const stopRelays = (): Promise<unknown> => Promise.all(relays.map((relay) => relay.stop()));
stopOnSignal(stopRelays);
try {
  await program.parseAsync();
} catch (error) {
  log((error as Error).message);
  process.exitCode = 1;
} finally {
  await stopRelays();
}
