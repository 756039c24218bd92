import cluster from 'node:cluster';
import { type Command, Option } from 'commander';
import type { Logger } from 'pino';
import { EXIT, Failure } from '../../schema/failure.ts';
import { hostOfAddress, LOCAL_HOSTS } from '../../schema/hosts.ts';
import { POD_BEAT_MS, PodRegistration } from '../../subsystems/store/index.ts';
import { subcommand, wholeNumber } from '../core/command-line/arguments.ts';
import { openAccess, type Session, withSession } from '../core/command-line/session.ts';
import { type Stopped, stopSignal } from '../core/command-line/stop.ts';
import { ownerCode } from '../core/management/first-owner.ts';
import { createCommunity } from '../core/tenants/create.ts';
import { FEATURES, startRelay } from '../relay.ts';
import { markFolder } from '../runtime/archive/folder.ts';
import { chooseConsumers, consumerNames } from '../runtime/consumers/catalogue.ts';
import { refuseDrift } from '../runtime/drift.ts';
import { every } from '../runtime/every.ts';
import { logWarnings } from '../runtime/log.ts';
import type { Started } from './supervisor.ts';

interface Options {
  pods: number;
  only?: string;
}

const NOT_ALONE =
  'Another pod is using this database. Pods that share a database must share a bus: set REDIS_URL on all of them.';

/** Holds this process's place among the pods of its database for as long as `work` runs. */
async function asPod({ settings, database, store }: Session, work: () => Promise<void>): Promise<void> {
  // The embedded database already admits only one `serve`.
  if (database.embedded) return work();
  const roster = new PodRegistration(store.control, settings.redisUrl !== undefined);
  if (!(await roster.join())) throw new Failure(EXIT.config, NOT_ALONE);
  const done = new AbortController();
  const ignore = (): void => undefined;
  const beating = every(POD_BEAT_MS, done.signal, () => roster.beat(), ignore);
  await work().finally(async () => {
    done.abort();
    await beating;
    await roster.leave().catch(ignore);
  });
}

function withSecret(settings: Session['settings'], database: Session['database']): Session['settings'] {
  return {
    ...settings,
    get secret(): Buffer {
      return database.secret;
    },
  };
}

async function runPod(
  session: Session,
  log: Logger,
  stopped: Stopped,
  listening: (started: Started) => unknown,
): Promise<void> {
  const { settings, database, store } = session;
  await markFolder(settings, store);
  const relay = await startRelay(withSecret(settings, database), store, log, cluster.isWorker);
  await listening({ port: relay.port, transport: relay.transport });
  // Ctrl-C means now. SIGTERM comes from a deployment, whose clients have other pods to go to.
  await relay.stop((await stopped) === 'SIGTERM' ? settings.drainSeconds * 1000 : 0);
}

async function runOnly(
  { settings, database, store }: Session,
  log: Logger,
  stopped: Stopped,
  names: string[],
): Promise<void> {
  const { startConsumers } = await import('../runtime/consumers/run.ts');
  const { tell } = await import('../runtime/logger.ts');
  const stop = startConsumers(withSecret(settings, database), store, log, chooseConsumers(FEATURES, settings, names));
  tell('info', `Meridian is running only: ${names.join(', ')}`);
  await stopped;
  await stop();
}

/** The code for the local community's first owner, until someone has used it. */
async function localOwnerCode(session: Session): Promise<string | undefined> {
  const [community] = await session.store.directory.find(['localhost']);
  if (community?.state !== 'active') return undefined;
  return ownerCode(await openAccess(session, 'localhost'), session.database.secret);
}

async function serve(session: Session, { pods, only }: Options): Promise<void> {
  const { settings, database, store } = session;
  const { createLog, tell } = await import('../runtime/logger.ts');
  const log = createLog(settings.logLevel);
  logWarnings(log);
  const stopped = stopSignal(log, settings.drainSeconds);
  await refuseDrift(store);
  if (only !== undefined) return runOnly(session, log, stopped, only.split(','));
  // Pods that have only their supervisor for a bus count as one, so that no other joins them.
  const joins = pods === 1 || cluster.isWorker === (settings.redisUrl !== undefined);
  const run = (work: () => Promise<void>): Promise<void> => (joins ? asPod(session, work) : work());
  if (cluster.isWorker) return run(() => runPod(session, log, stopped, (started) => process.send?.(started)));

  const bound = settings.bind.includes(':') ? `[${settings.bind}]` : settings.bind;
  const local = LOCAL_HOSTS.includes(hostOfAddress(bound) ?? '');
  if (database.embedded && local && (await store.directory.isEmpty())) {
    await createCommunity(store.directory, database.secret, { hosts: LOCAL_HOSTS, mode: 'open', owner: undefined });
  }
  const empty = await store.directory.isEmpty();
  const code = database.embedded && local ? await localOwnerCode(session) : undefined;
  const listening = ({ port, transport }: Started): void => {
    const host = local || ['0.0.0.0', '::'].includes(settings.bind) ? 'localhost' : bound;
    tell('info', `Meridian is listening on ws://${host}:${port} (transport: ${transport})`);
    if (empty) tell('info', 'There is no community yet. Make one with: meridian community create HOST --owner PUBKEY');
    if (code) tell('info', `Open this link to become the owner. It works once: http://${host}:${port}/#/claim/${code}`);
  };
  const { supervise } = await import('./supervisor.ts');
  await run(() =>
    pods > 1 ? supervise(settings, pods, stopped, listening) : runPod(session, log, stopped, listening),
  );
}

export function addServeCommand(program: Command): void {
  subcommand(program, 'serve', 'run the relay')
    .option('--pods <count>', 'run this many processes on one port', wholeNumber(1, 999), 1)
    .addOption(
      new Option('--only <names>', 'run these consumers, with commas between them, and take no clients').conflicts(
        'pods',
      ),
    )
    .action(async (options: Options) => {
      const { withMetrics } = await import('../runtime/metrics/server.ts');
      const serving = options.only === undefined;
      const work = (session: Session): Promise<void> =>
        withMetrics(session.settings, session.store, consumerNames(FEATURES, session.settings), () =>
          serve(session, options),
        );
      // The channel to the supervisor would keep a pod alive after its work is done.
      await withSession(work, { serving, create: serving && cluster.isPrimary, features: FEATURES }).finally(() =>
        process.channel?.unref(),
      );
    });
}
