import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { Command } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { readSecretKey } from '../../../schema/keys.ts';
import { parser, readRelayUrl, subcommand } from '../../core/command-line/arguments.ts';
import { type Finding, hasFailed } from '../../core/command-line/finding.ts';
import { print, table } from '../../core/command-line/output.ts';

interface Options {
  url?: URL;
  address?: string;
  keyFile?: string;
}

const NAME_WIDTH = 10;

/** Its own errors quote nothing, where commander's would quote a password. */
function readUrl(text: string): URL {
  const url = readRelayUrl(text);
  if (url) return url;
  throw new Failure(EXIT.usage, "--url takes a relay's URL, such as wss://relay.example.com, without a password.");
}

const addressArgument = parser('Give an IP address.', (text) => isIP(text) > 0 && text);

/** No message quotes the name, since the key itself may have been given in its place. */
function readKeyFile(file: string): Uint8Array {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new Failure(EXIT.usage, `The key file cannot be read (${(error as NodeJS.ErrnoException).code}).`);
  }
  const key = readSecretKey(text);
  if (key) return key;
  throw new Failure(EXIT.usage, 'The key file must hold an nsec or 64 hex digits.');
}

async function examine({ url, address, keyFile }: Options): Promise<AsyncIterable<Finding>> {
  if (url) {
    const key = keyFile === undefined ? undefined : readKeyFile(keyFile);
    return (await import('./outside.ts')).examineUrl({ url, address }, key);
  }
  if (address || keyFile) throw new Failure(EXIT.usage, '--address and --key-file go with --url.');
  return (await import('./deployment.ts')).examineDeployment(process.env);
}

function describe({ status, check, shard, detail, remedy }: Finding): string {
  const text = shard ? `Shard ${shard}: ${detail}` : detail;
  return table([[status, check.padEnd(NAME_WIDTH), text], ...(remedy ? [['', '', remedy]] : [])]);
}

async function doctor(options: Options, command: Command): Promise<void> {
  const checks: Finding[] = [];
  for await (const finding of await examine(options)) {
    checks.push(finding);
    // A check of something that is down takes seconds, so each line is shown as it comes.
    if (!command.optsWithGlobals().json) console.log(describe(finding));
  }
  const count = (wanted: Finding['status']): number => checks.filter(({ status }) => status === wanted).length;
  const ok = !hasFailed(checks);
  print(
    command,
    { ok, checks },
    () => `\nPassed: ${count('pass')}, warnings: ${count('warn')}, failed: ${count('fail')}.`,
  );
  if (!ok) process.exitCode = EXIT.failed;
}

export function addDoctorCommand(program: Command): void {
  subcommand(program, 'doctor', 'check this deployment, or with --url a relay from outside; changes nothing')
    .option('--url <url>', 'try this relay as a client would', readUrl)
    .option('--address <ip>', "connect here, and not where the URL's host leads", addressArgument)
    .option('--key-file <file>', "a member's secret key, for a community that is not open")
    .action(doctor);
}
