import { createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import type { Command } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { each, matching } from '../../core/command-line/arguments.ts';
import { filterOption, type GivenFilter } from '../../core/command-line/filter.ts';
import { onHost } from '../../core/command-line/methods.ts';
import { print } from '../../core/command-line/output.ts';
import { describeCounts, withTransfer } from '../../core/command-line/transfer.ts';
import { noImports } from '../../core/transfer/committer.ts';
import { signingKeyOf } from '../../runtime/seal.ts';
import type { ExportCounts } from './export.ts';

import type { ImportOptions } from './importer.ts';
import { CHUNK_BYTES } from './input.ts';
import { keptEarlier, type Producer, writeToFile, writeToStdout } from './output.ts';

async function openSource(file: string): Promise<Readable> {
  if (file === '-') return process.stdin;
  const handle = await open(file).catch((error: Error) => {
    throw new Failure(EXIT.failed, `${file} cannot be read (${error.message}).`);
  });
  return handle.createReadStream({ highWaterMark: CHUNK_BYTES });
}

const gatedArgument = each(matching(/^(community|channel:.+)$/s, 'Give community or channel:ID.'));

async function runImport(file: string, options: ImportOptions, command: Command): Promise<void> {
  const { importEvents } = await import('./import.ts');
  const counts = noImports();
  try {
    await withTransfer(command, counts, async (context) => {
      const source = await openSource(file);
      if (source === process.stdin && process.stdin.isTTY) context.report('Reading events from the terminal.');
      const regular = file !== '-' && (await stat(file)).isFile();
      const again = regular ? () => createReadStream(file, { highWaterMark: CHUNK_BYTES }) : undefined;
      await importEvents(context, source, counts, { ...options, again }).finally(() => source.destroy());
    });
  } catch (error) {
    if (Object.values(counts).some(Boolean))
      console.error(`Stopped after ${describeCounts(counts)}. It is safe to run again.`);
    throw error;
  }
  if (!Object.values(counts).some(Boolean)) console.error('The input holds no events.');
  print(command, counts, describeCounts);
  if (counts.bad > 0 || counts.spared) process.exitCode = EXIT.failed;
}

async function runExport(file: string, { filter }: { filter?: GivenFilter }, command: Command): Promise<void> {
  const { exportEvents } = await import('./export.ts');
  const counts: ExportCounts = { exported: 0, bad: 0 };
  const produce: Producer = (write) =>
    withTransfer(command, counts, (context, { database }) =>
      write(exportEvents(context, counts, () => signingKeyOf(database.secret, context.community), filter?.filter)),
    );
  if (file === '-') {
    await writeToStdout(produce);
    console.error(command.optsWithGlobals().json ? JSON.stringify(counts) : describeCounts(counts));
  } else {
    const written = await writeToFile(file, produce, () => counts.bad > 0);
    if (written !== file) console.error(keptEarlier(file, written));
    print(command, counts, describeCounts);
  }
  if (counts.bad > 0) process.exitCode = EXIT.failed;
}

export function addTransferCommands(program: Command): void {
  const add = (name: string, description: string, file: string): Command =>
    onHost(program, name, description).argument('[file]', file, '-');
  add('import', 'add events from JSON Lines', 'a dump, plain or gzipped; - is standard input')
    .option(
      '--gated <name>',
      'let community or channel:ID have more readers here than at the source; may be repeated',
      gatedArgument,
    )
    .option('--trust-deletions', 'erase whatever the dump says was deleted, however it came here')
    .action(runImport);
  add('export', "write a community's events as JSON Lines", 'gzipped if it ends in .gz; - is standard output')
    .addOption(filterOption('only the events that match this NIP-01 filter'))
    .action(runExport);
}
