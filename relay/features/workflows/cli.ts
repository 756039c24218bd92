import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { bounded } from '../../../schema/bytes.ts';
import { isRecord } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { readJson } from '../../../schema/json.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Problem, readDefinition } from '../../../subsystems/workflow/index.ts';
import { keyArgument, subcommand } from '../../core/command-line/arguments.ts';
import { type OptionsOf, onHost, run, running } from '../../core/command-line/methods.ts';
import { print, table, tableOf } from '../../core/command-line/output.ts';
import type { ResultOf } from '../../core/management/method.ts';
import type { Applied } from './define.ts';
import type { DryRunStep } from './dry-run.ts';
import { readInput } from './input.ts';
import { WORKFLOW_METHODS } from './methods.ts';

type Placement = OptionsOf<typeof WORKFLOW_METHODS.applyworkflow, 1>;
type DryRunOptions = OptionsOf<typeof WORKFLOW_METHODS.dryrunworkflow, 0>;

const MOST_BYTES = 2 ** 20;

/** From a file, or with `-`, from standard input. */
async function readText(file: string): Promise<string> {
  try {
    const source = file === '-' ? process.stdin : createReadStream(file);
    const bytes = await buffer(bounded(source, MOST_BYTES, () => new Error('it is over 1 MiB')));
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    const cause = error instanceof TypeError ? 'save it as UTF-8' : (error as Error).message;
    throw new Failure(EXIT.usage, `Cannot read ${file}: ${cause}.`);
  }
}

function asObject(value: unknown): object {
  if (isRecord(value) && !(value instanceof Refusal)) return value;
  throw new InvalidArgumentError('Give a JSON object, such as {"text":"hello"}.');
}

const objectArgument = (text: string): object => asObject(readJson(Buffer.from(text)));
const inputArgument = (text: string): object => asObject(readInput(Buffer.from(text)));

/** Its fields are text, as a hook's would be, but for the two built-in ones that are not. */
function sampleArgument(text: string): object {
  const typed = Object.entries(objectArgument(text)).filter(([name]) => name === 'timestamp' || name === 'is_reply');
  return { ...inputArgument(text), ...Object.fromEntries(typed) };
}

const problemLines = (file: string, problems: readonly Problem[]): string =>
  table(problems.map(({ line, cause }) => [`${file}:${line}: ${cause}`]));

/** The text of a sound definition. */
async function checked(file: string): Promise<string> {
  const source = await readText(file);
  const { problems } = await readDefinition(source);
  if (problems) throw new Failure(EXIT.failed, problemLines(file, problems));
  return source;
}

const showSecret = (secret: string): string => `Its hook's secret, which is shown only now: ${secret}`;

const describeApplied = ({ workflow_id, version, webhook_secret: secret }: Applied): string =>
  `Workflow ${workflow_id} is at version ${version}.${secret ? `\n${showSecret(secret)}` : ''}`;

function describeDryRun({ status, error, steps }: DryRunStep): string {
  const rows = steps.map(({ id, status, effect, error }) => {
    const { action, ...fields } = effect ?? {};
    return [id, status, action, error ?? (effect && JSON.stringify(fields))];
  });
  const verdict = { completed: 'It would complete', failed: 'It would fail', not_triggered: 'It would not start' }[
    status
  ];
  const lines = rows.length > 0 ? [table([['STEP', 'STATUS', 'ACTION', 'DETAIL'], ...rows])] : [];
  return [...lines, table([[`${verdict}${error ? `: ${error}` : ''}.`]])].join('\n');
}

const workflowTable = tableOf<ResultOf<typeof WORKFLOW_METHODS.listworkflows>[number]>({
  ID: (w) => w.id,
  NAME: (w) => w.name,
  CHANNEL: (w) => w.channel,
  TRIGGER: (w) => w.trigger.on,
  VERSION: (w) => w.version,
  ENABLED: (w) => (w.enabled ? 'yes' : 'no'),
  'NEXT TICK': (w) => w.next_tick,
  OWNER: (w) => w.owner,
});

function resumeTable(all: ResultOf<typeof WORKFLOW_METHODS.resumeworkflows>): string {
  const rows = all.map(({ id, name, refusal }) => [
    id,
    name,
    refusal ? `still paused, for its owner: ${refusal}` : 'resumed',
  ]);
  return rows.length > 0 ? table([['ID', 'NAME', 'STATE'], ...rows]) : 'No workflow is paused by a restore.';
}

function runTable(runs: ResultOf<typeof WORKFLOW_METHODS.listworkflowruns>): string {
  const rows = runs.map((r) => [r.id, r.created, r.version, r.status, r.waits_until, r.error]);
  return table([['RUN', 'STARTED', 'VERSION', 'STATUS', 'WAITS UNTIL', 'CAUSE'], ...rows]);
}

function addDefiningCommands(workflow: Command): void {
  const placed = (name: string, description: string): Command =>
    onHost(workflow, name, description)
      .option('--channel <id>', 'the channel that it is for')
      .option('--owner <key>', 'whose access it acts with', keyArgument)
      .option('--id <id>', "the workflow's id; an existing one brings its channel and owner");

  subcommand(workflow, 'check', 'check a definition; needs no database')
    .argument('<file>', 'YAML, or - for standard input')
    .action(async (file: string, _options: unknown, command: Command) => {
      const reading = await readDefinition(await readText(file));
      print(command, { problems: [], ...reading }, () => {
        if (reading.problems) return problemLines(file, reading.problems);
        const { name, trigger, steps } = reading.definition;
        return `${name} is sound. On ${trigger.on}: ${steps.map(({ action }) => action).join(', ')}.`;
      });
      if (reading.problems) process.exitCode = EXIT.failed;
    });

  placed('apply', "make a workflow, or a new version of the one with this id or of the owner's with this name")
    .argument('<file>', 'YAML, or - for standard input')
    .action(async (file: string, { id, channel, owner }: Placement, command: Command) =>
      run(command, WORKFLOW_METHODS.applyworkflow, [await checked(file), { id, channel, owner }], describeApplied),
    );

  placed('dry-run', 'show what a run would do, and touch nothing')
    .argument('[file]', 'YAML; without it, the workflow that --id names')
    .addOption(new Option('--event <id>', 'a stored event to set it off with').conflicts('sample'))
    .option('--sample <json>', 'the fields of a trigger, such as {"text":"hello"}', sampleArgument)
    .option('--outputs <json>', 'what steps answer, such as {"call":{"status":404}}', objectArgument)
    .action(async (file: string | undefined, { host: _, ...options }: DryRunOptions, command: Command) => {
      const source = file === undefined ? undefined : await checked(file);
      return run(command, WORKFLOW_METHODS.dryrunworkflow, [{ ...options, source }], describeDryRun, {
        ofResult: ({ status }) => (status === 'failed' ? EXIT.failed : EXIT.done),
      });
    });
}

function approvalTable(approvals: ResultOf<typeof WORKFLOW_METHODS.listapprovals>): string {
  const rows = approvals.map((a) => [a.approval, a.workflow, a.channel, a.from, a.expires_at, a.message]);
  return table([['APPROVAL', 'WORKFLOW', 'CHANNEL', 'FROM', 'EXPIRES', 'MESSAGE'], ...rows]);
}

function addApprovalCommands(workflow: Command): void {
  onHost(workflow, 'approvals', 'list the approvals that wait').action(
    running(WORKFLOW_METHODS.listapprovals, approvalTable),
  );
  const verbs = { approve: 'grant an approval, so that its run goes on', deny: 'deny an approval, and cancel its run' };
  for (const [verb, description] of Object.entries(verbs)) {
    onHost(workflow, verb, description)
      .argument('<approval>', 'as `workflow approvals` lists it')
      .option('--note <text>', 'for the later steps')
      .action((approval: string, { note }: { note?: string }, command: Command) =>
        run(
          command,
          WORKFLOW_METHODS.decideapproval,
          [approval, verb === 'approve', note],
          ({ run_id, status }) => `The approval of run ${run_id} is ${status}.`,
        ),
      );
  }
}

export function addWorkflowCommands(program: Command): void {
  const workflow = subcommand(program, 'workflow', 'manage workflows');
  const onOne = (name: string, description: string): Command =>
    onHost(workflow, name, description).argument('<id>', "the workflow's id");
  addDefiningCommands(workflow);
  addApprovalCommands(workflow);

  for (const [verb, state] of Object.entries({ enable: 'on', disable: 'off' })) {
    onOne(verb, `switch it ${state}`).action((id: string, _options: unknown, command: Command) =>
      run(command, WORKFLOW_METHODS.setworkflowenabled, [id, state === 'on'], () => `Workflow ${id} is ${state}.`),
    );
  }

  onHost(workflow, 'resume', 'switch on every workflow that a restore has paused; exit 1 if some stay paused').action(
    running(WORKFLOW_METHODS.resumeworkflows, resumeTable, {
      ofResult: (all) => (all.some(({ refusal }) => refusal) ? EXIT.failed : EXIT.done),
    }),
  );

  onHost(workflow, 'list', 'list the workflows')
    .option('--channel <id>', 'of this channel only')
    .action(({ channel }: Placement, command: Command) =>
      run(command, WORKFLOW_METHODS.listworkflows, [{ channel }], workflowTable),
    );

  onOne('show', 'print its definition').action((id: string, _options: unknown, command: Command) =>
    run(command, WORKFLOW_METHODS.getworkflow, [id], ({ source }) =>
      source.trimEnd().replace(/[^\P{Cc}\n\r\t]/gu, '\ufffd'),
    ),
  );

  onOne('runs', 'list its newest runs')
    .option('--limit <count>', 'up to 500', Number, 20)
    .action((id: string, { limit }: { limit: number }, command: Command) =>
      run(command, WORKFLOW_METHODS.listworkflowruns, [id, { limit }], runTable),
    );

  onOne('run', 'start a run by hand')
    .option('--input <json>', 'fields for its trigger', inputArgument)
    .action((id: string, { input }: { input?: Record<string, unknown> }, command: Command) =>
      run(command, WORKFLOW_METHODS.runworkflow, [id, input], ({ run_id }) => `Started run ${run_id}.`),
    );

  onOne('secret', 'set a secret to the text on standard input')
    .argument('<name>', 'as in {{secrets.NAME}}')
    .option('--remove', 'remove it instead')
    .action(async (id: string, name: string, { remove }: { remove?: true }, command: Command) => {
      const value = remove ? undefined : (await readText('-')).trim();
      return run(
        command,
        WORKFLOW_METHODS.setworkflowsecret,
        [id, name, value],
        () => `${remove ? 'Removed' : 'Set'} ${name}.`,
      );
    });

  onOne('rotate', "replace its hook's secret").action((id: string, _options: unknown, command: Command) =>
    run(command, WORKFLOW_METHODS.rotateworkflowhook, [id], (made) => showSecret(made.webhook_secret)),
  );

  onOne('delete', 'delete it, and cancel its runs').action((id: string, _options: unknown, command: Command) =>
    run(command, WORKFLOW_METHODS.deleteworkflow, [id], () => `Deleted ${id}.`),
  );
}
