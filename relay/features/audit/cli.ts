import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError } from 'commander';
import type { LogEntry } from '../../../schema/consumer.ts';
import { isRecord } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { checkProof, type Proven, type Report } from '../../../subsystems/audit/index.ts';
import { keyArgument, subcommand } from '../../core/command-line/arguments.ts';
import { type OptionsOf, onHost, run } from '../../core/command-line/methods.ts';
import { print, table } from '../../core/command-line/output.ts';
import type { ResultOf } from '../../core/management/method.ts';
import { AUDIT_METHODS, BROKEN, NOT_SIGNED, withCheck } from './methods.ts';
import { plainText, type Sentence } from './sentence.ts';

const STATUS = { valid: EXIT.done, invalid: EXIT.failed, indeterminate: EXIT.tryLater };

function jsonFile(path: string): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    throw new InvalidArgumentError(`Give a file of JSON, saved as UTF-8 (${(error as Error).message}).`);
  }
}

/** A head comes as its event, or inside a proof or a listing. */
function headsArgument(path: string, earlier: unknown[] = []): unknown[] {
  const kept = jsonFile(path);
  return [...earlier, isRecord(kept) && 'head' in kept ? kept.head : kept];
}

function actRow(logged: LogEntry & { sentence?: Sentence }): unknown[][] {
  if (!logged.sentence || !('at' in logged)) return [];
  return [['', logged.seq, '', `${new Date(logged.at).toISOString()} ${plainText(logged.sentence)}`]];
}

function describeLog({ entries }: ResultOf<typeof AUDIT_METHODS.listaudit>): string {
  const rows = entries.flatMap(({ entry, through, size, hash, log }) => [
    [entry, through, size, hash],
    ...log.toReversed().flatMap(actRow),
  ]);
  return table([['ENTRY', 'NUMBER', 'LEAVES', 'HASH, AND ACTS'], ...rows]);
}

function describeReport({ from, through, signed, leaves, fault, uncovered }: Report): string {
  if (fault) return `Invalid at entry ${fault.entry}: ${fault.cause}.`;
  return [
    uncovered
      ? `Indeterminate: the numbers above ${uncovered.after} and up to ${uncovered.through} are not covered, since ${uncovered.cause}.`
      : 'Valid.',
    through >= from && `Entries ${from} to ${through} hold, with ${leaves} events, removals and acts.`,
    through >= from && signed < through && `No signed head covers entry ${Math.max(from, signed + 1)} or later yet.`,
  ]
    .filter(Boolean)
    .join('\n');
}

function describeProven({ type, seq, id, entry, signedAt }: Proven): string {
  const what = type === 'removal' ? 'the removal of event' : type;
  return `Valid: ${what} ${id} is number ${seq}, in entry ${entry}, under a head signed at ${new Date(signedAt * 1000).toISOString()}.`;
}

export function addAuditCommands(program: Command): void {
  const audit = subcommand(program, 'audit', "read and check a community's audit chain");
  onHost(audit, 'log', 'list entries with their administrative acts, newest first')
    .option('--limit <count>', 'how many, up to 100 (default: 20)', Number)
    .option('--before <entry>', 'only earlier entries', Number)
    .option('--acts', 'only the entries that hold an act')
    .action(({ host: _, ...options }: OptionsOf<typeof AUDIT_METHODS.listaudit, 0>, command: Command) =>
      run(command, AUDIT_METHODS.listaudit, [options], describeLog),
    );
  onHost(audit, 'verify', 'check the chain against the log; exit 1 if invalid, and 75 if indeterminate')
    .option('--head <file>', 'a signed head that was kept; may be repeated', headsArgument)
    .option('--from <entry>', 'take the entries before this one as they are', Number)
    .action(({ head: heads, from }: { head?: unknown[]; from?: number }, command: Command) =>
      run(command, AUDIT_METHODS.verifyaudit, [{ heads, from }], describeReport, {
        ofResult: ({ status }) => STATUS[status],
      }),
    );
  onHost(audit, 'prove', 'print the proof that the chain holds an event, a removal or an act')
    .argument('<what>', 'an event id, or a number of the log', (text) =>
      /^\d{1,15}$/.test(text) ? Number(text) : text,
    )
    .action((what: string | number, _options: unknown, command: Command) => {
      const ofRefusal = new Map([
        [NOT_SIGNED, EXIT.tryLater],
        [BROKEN, EXIT.failed],
      ]);
      return run(command, AUDIT_METHODS.proveaudit, [what], JSON.stringify, { ofRefusal });
    });
  subcommand(audit, 'check', 'check a proof, with no relay and no database; exit 1 if it does not hold')
    .argument('<file>', 'what `audit prove` printed', jsonFile)
    .requiredOption('--key <key>', "the community's public key, `self` in its NIP-11 document", keyArgument)
    .action(async (proof: unknown, { key }: { key: string }, command: Command) => {
      const proven = await withCheck((check) => checkProof(proof, key, check));
      if (!proven) throw new Failure(EXIT.failed, 'The proof does not hold under that key.');
      print(command, proven, describeProven);
    });
}
