import type { Command } from 'commander';
import type { Progress } from '../../schema/consumer.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { type Cursors, mergeProgress } from '../../subsystems/store/index.ts';
import { hostArgument, subcommand } from '../core/command-line/arguments.ts';
import { print, tableOf } from '../core/command-line/output.ts';
import { findCommunity, type Session, withSession } from '../core/command-line/session.ts';
import { FEATURES } from '../relay.ts';
import { chooseConsumers, consumerNames } from '../runtime/consumers/catalogue.ts';

interface Options {
  host?: string;
}

/** Runs `work` for the one community on its shard, or for all on every shard. */
async function inScope<T>(
  session: Session,
  { host }: Options,
  work: (cursors: Cursors, community: number | null) => Promise<T>,
): Promise<T[]> {
  const { store } = session;
  if (host === undefined) return Promise.all(store.shards.all.map(({ cursors }) => work(cursors, null)));
  const { id } = await findCommunity(session, host);
  return [await store.router(id).write(({ cursors }) => work(cursors, id))];
}

const describe = tableOf<Progress>({
  NAME: (c) => c.consumer,
  STATE: (c) => c.state,
  LAG: (c) => `${c.lagSeconds} s`,
  CURSOR: (c) => c.cursor,
  WATERMARK: (c) => c.watermark,
  BEHIND: (c) => c.behind,
  FAILING: (c) => c.failing,
  RUNNER: (c) => c.holder,
  ERROR: (c) => c.error,
});

export function addConsumerCommands(program: Command): void {
  const consumer = subcommand(program, 'consumer', 'see and rebuild what follows the log');
  const command = (name: string, description: string): Command =>
    subcommand(consumer, name, description).option('--host <host>', 'in this community only', hostArgument);

  command('list', 'show where each consumer stands').action((options: Options, self: Command) =>
    withSession(async (session) => {
      const names = consumerNames(FEATURES, session.settings);
      print(
        self,
        mergeProgress(await inScope(session, options, (cursors, id) => cursors.progress(names, id))),
        describe,
      );
    }),
  );
  command('rebuild', "empty a consumer's tables, and have it start from zero")
    .argument('<name>')
    .action((name: string, options: Options, self: Command) =>
      withSession(async (session) => {
        const [chosen] = chooseConsumers(FEATURES, session.settings, [name]).consumers;
        if (!chosen?.rebuildable)
          throw new Failure(EXIT.usage, `${name} is never rebuilt: others rely on what it has done.`);
        const counts = await inScope(session, options, (cursors, id) => cursors.rewind(name, id));
        const communities = counts.reduce((sum, count) => sum + count);
        const result = { consumer: name, communities };
        print(self, result, () => `${name} starts again from zero. Follow it with: meridian consumer list`);
      }),
    );
}
