import { Command } from 'commander';
import { eventsOption, namesIn, numberIn } from '../harness/options.ts';
import { BACKDATING, createCommunity, Workspace } from '../load/community.ts';
import { startMeridian } from '../relays/meridian.ts';
import { floods } from './floods.ts';
import { addMember, join, reach } from './large-channel.ts';
import { PAGES } from './pages.ts';
import { PARITY } from './parity.ts';
import { type Finding, findingText, runTrial, type Trial } from './trial.ts';

interface Options {
  only?: Trial[];
  events: number;
  rounds: number;
  seconds: number;
  json?: true;
}

const TRIALS = [...PARITY, floods, reach, addMember, join, ...PAGES];

async function run({ only = TRIALS, json, ...sizes }: Options): Promise<void> {
  await using relay = await startMeridian(undefined, { MERIDIAN_CEILINGS: BACKDATING });
  const [members, library, open] = await Promise.all([
    createCommunity(relay, 'members', 'members'),
    createCommunity(relay, 'library', 'members'),
    createCommunity(relay, 'open', 'open'),
  ]);
  const stage = { ...sizes, workspace: new Workspace(members), library: new Workspace(library), open, own: relay };
  const print = json ? console.error : console.log;
  const outcomes: (Finding | { name: string; error: string })[] = [];
  for (const trial of only) {
    const outcome = await runTrial(trial, stage).catch(({ message }: Error) => ({ name: trial.name, error: message }));
    outcomes.push(outcome);
    print('error' in outcome ? `${outcome.name} FAILED: ${outcome.error}\n` : `${findingText(outcome)}\n`);
  }
  const findings = outcomes.filter((outcome) => 'verdict' in outcome);
  if (findings.length > 0) {
    const { hardware, transport, command } = findings[0].figures[0].profile;
    const verdicts = findings.map(({ name, verdict }) => `${name} ${verdict}`).join(', ');
    print(`hardware   ${hardware}\ntransport  ${transport}\ncommand    ${command}\nbounds     ${verdicts}`);
  }
  if (json) console.log(JSON.stringify(outcomes, null, 2));
  if (findings.length < outcomes.length) process.exitCode = 1;
}

export const workspaceCommand = new Command('workspace')
  .description('Measures private channels on a relay of its own: against open traffic, at size, and during floods.')
  .option('--only <names>', `some of ${TRIALS.map(({ name }) => name)}`, namesIn(TRIALS))
  .addOption(eventsOption(100_000))
  .option('--rounds <count>', 'rounds for each side', numberIn(1, 10, 'whole number'), 4)
  .option('--seconds <seconds>', 'the length of a round', numberIn(0.1, 10, 'number'), 1)
  .option('--json', 'print the results as JSON, and the text on standard error')
  .action(run);
