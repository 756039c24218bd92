import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { z } from 'zod';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { type Filter, makeFilter } from '../../../schema/filter.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import { readPubkey } from '../../../schema/keys.ts';
import { bodyJson } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { beginDeletion } from '../../../subsystems/cleanup/index.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { each, parser, subcommand } from '../../core/command-line/arguments.ts';
import { confirm, needTerminal } from '../../core/command-line/confirm.ts';
import { filterOption, type GivenFilter } from '../../core/command-line/filter.ts';
import { featuresOf, onHost, run, running } from '../../core/command-line/methods.ts';
import { print, table } from '../../core/command-line/output.ts';
import { Progress } from '../../core/command-line/progress.ts';
import { openAccess, withSession } from '../../core/command-line/session.ts';
import { COMMUNITY_METHODS } from '../../core/management/community-methods.ts';
import { type MethodCall, method } from '../../core/management/method.ts';
import { everyMatch } from '../../core/query/every-match.ts';
import { KEY_METHODS } from '../members/index.ts';
import { carryOut, deletionsOf, erasable, newDeletionId } from './deletion.ts';
import { CLEANUP_METHODS, purge } from './methods.ts';

const events = (count: number): string => `${count.toLocaleString('en')} event${count === 1 ? '' : 's'}`;

function withAccess(command: Command, work: (access: CommunityAccess) => Promise<void>): Promise<void> {
  const { host } = command.opts<{ host: string }>();
  return withSession(async (session) => work(await openAccess(session, host)), { features: featuresOf(command) });
}

/** The matches that the log held when the community was opened, up to the filter's limit. */
async function* pagesOf(access: CommunityAccess, filter: Filter, through: number): AsyncGenerator<StoredEvent[]> {
  await access.store.eraser.finish();
  let room = filter.limit;
  for await (const { events } of everyMatch(access, filter, { through })) {
    yield events.slice(0, room);
    room -= events.length;
    if (room <= 0) return;
  }
}

async function* linesOf(pages: AsyncIterable<StoredEvent[]>): AsyncGenerator<string> {
  for await (const page of pages) yield page.map(({ body }) => `${bodyJson(body)}\n`).join('');
}

function scan(options: { filter?: GivenFilter; count?: true }, command: Command): Promise<void> {
  const filter = options.filter?.filter ?? makeFilter({ limit: Number.POSITIVE_INFINITY });
  return withAccess(command, async (access) => {
    const pages = pagesOf(access, filter, access.confirmed);
    if (options.count) {
      let count = 0;
      for await (const page of pages) count += page.length;
      return print(command, { count }, () => String(count));
    }
    await pipeline(linesOf(pages), process.stdout).catch((error: NodeJS.ErrnoException) => {
      // Whatever reads, such as `head`, has seen enough.
      if (error.code !== 'EPIPE' || error.syscall !== 'write' || !process.stdout.errored) throw error;
    });
  });
}

/** Does a deletion's work in this process. Ctrl-C cancels it, and after any other end a pod goes on with it. */
async function finish(access: CommunityAccess, id: string): Promise<number> {
  const queue = deletionsOf(access);
  const deletion = (await queue.list()).find((listed) => listed.id === id);
  let erased = 0;
  let interrupted = false;
  const interrupt = (): void => {
    interrupted = true;
  };
  process.on('SIGINT', interrupt);
  const progress = new Progress(() => erased, 'events erased');
  try {
    for await (erased of deletion ? carryOut(access, deletion) : []) if (interrupted) break;
    const total = await queue.end(id, interrupted ? OPERATOR : undefined);
    if (total !== undefined && !interrupted) return total;
    const cause = interrupted ? 'Cancelled' : 'Another process has cancelled or finished this deletion';
    throw new Failure(EXIT.failed, `${cause}, after ${events(total ?? erased)}.`);
  } finally {
    progress.stop();
    process.off('SIGINT', interrupt);
  }
}

async function preview(access: CommunityAccess, filter: Filter, through: number) {
  const counts = { matching: 0, spared: 0 };
  for await (const page of pagesOf(access, filter, through)) {
    const { length } = await erasable(access, OPERATOR, page);
    counts.matching += length;
    counts.spared += page.length - length;
  }
  return counts;
}

interface DeleteOptions {
  host: string;
  filter: GivenFilter;
  dryRun?: true;
  yes?: true;
}

function deleteMatches({ host, filter: { json, filter }, dryRun, yes }: DeleteOptions, command: Command) {
  if (!dryRun && !yes) needTerminal();
  return withAccess(command, async (access) => {
    const through = access.confirmed;
    if (dryRun || !yes) {
      const counts = await preview(access, filter, through);
      const spared = counts.spared > 0 ? ` The relay's own records stay: ${events(counts.spared)}.` : '';
      if (dryRun) return print(command, counts, () => `It would erase ${events(counts.matching)}.${spared}`);
      await confirm(`Erase ${events(counts.matching)} from ${host}, for good?`);
    }
    const request = { id: newDeletionId(), actor: OPERATOR, filter: json, through };
    const along: ExtraStatements = (sql) => [beginDeletion(sql, access.id, request, false)];
    await access.change(OPERATOR, () => ({ along, quiet: true, result: undefined }));
    const erased = await finish(access, request.id);
    print(command, { erased }, () => `Erased ${events(erased)}.`);
  });
}

const isAddress = (text: string): boolean => COMMUNITY_METHODS.blockip.params.safeParse([text]).success;
const subjectArgument = parser(
  'Give a public key, as 64 hex digits or an npub, or an IP address or range.',
  (text) => readPubkey(text) ?? (isAddress(text) && text),
);

/** Adds a command that decides about keys and addresses in turn, and stops at the first refusal. */
function addDecision<Options>(
  command: Command,
  done: string,
  decide: (call: MethodCall, subject: string, options: Options) => Promise<unknown>,
): void {
  command
    .argument('<subjects...>', 'keys, addresses or ranges', each(subjectArgument))
    .action((subjects: string[], options: Options) => {
      const decideAll = method(z.tuple([]), async (call) => {
        const results: { subject: string; erased?: number }[] = [];
        for (const subject of subjects) {
          const result = await decide(call, subject, options);
          if (!(result instanceof Refusal))
            results.push({ subject, erased: typeof result === 'number' ? result : undefined });
          else return new Refusal(result.prefix, `stopped at ${subject}: ${result.cause}`);
        }
        return results;
      });
      const describe = ({ subject, erased }: { subject: string; erased?: number }): string =>
        `${done} ${subject}${erased === undefined ? '' : `, and erased ${events(erased)}`}.`;
      return run(command, decideAll, [], (results) => results.map(describe).join('\n'));
    });
}

async function ban(call: MethodCall, subject: string, options: { reason?: string; purge?: true }): Promise<unknown> {
  if (isAddress(subject)) return COMMUNITY_METHODS.blockip(call, [subject, options.reason]);
  if (!options.purge) return KEY_METHODS.banpubkey(call, [subject, options.reason]);
  const begun = await purge(call, subject, options.reason, false);
  return begun instanceof Refusal ? begun : finish(call.access, begun.deletion);
}

export function addCleanupCommands(program: Command): void {
  addDecision(
    onHost(program, 'ban', 'ban keys, addresses or ranges')
      .option('--reason <text>', 'why; it is kept with the ban')
      .option('--purge', "also erase the keys' events, for good"),
    'Banned',
    ban,
  );
  addDecision(onHost(program, 'unban', 'lift bans'), 'Unbanned', (call, subject) =>
    (isAddress(subject) ? COMMUNITY_METHODS.unblockip : KEY_METHODS.unbanpubkey)(call, [subject]),
  );

  onHost(program, 'scan', 'print the events that match a filter as JSON Lines, newest first')
    .addOption(filterOption('a NIP-01 filter; without one, every event', true))
    .option('--count', 'print only how many there are')
    .action(scan);
  onHost(program, 'delete', 'erase the events that match a filter, for good')
    .addOption(filterOption('a NIP-01 filter').makeOptionMandatory())
    .option('--dry-run', 'only count them')
    .option('--yes', 'do not ask first')
    .action(deleteMatches);

  const deletion = subcommand(program, 'deletion', 'see and cancel the deletions that are under way');
  onHost(deletion, 'list', 'list them, with their progress').action(
    running(CLEANUP_METHODS.listdeletions, (all) =>
      table([
        ['ID', 'BY', 'BEGAN', 'ERASED', 'FILTER'],
        ...all.map((d) => [d.id, d.actor, new Date(d.began * 1000).toISOString(), d.erased, JSON.stringify(d.filter)]),
      ]),
    ),
  );
  onHost(deletion, 'cancel', 'stop one; what it has erased stays erased')
    .argument('<id>')
    .action((id: string, _: unknown, command: Command) =>
      run(command, CLEANUP_METHODS.canceldeletion, [id], ({ erased }) => `Cancelled, after ${events(erased)}.`),
    );
}
