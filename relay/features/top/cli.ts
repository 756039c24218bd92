import type { Command } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { onHost } from '../../core/command-line/methods.ts';
import { print, table } from '../../core/command-line/output.ts';
import { findCommunity, withSession } from '../../core/command-line/session.ts';
import { askLocalPod, BESIDE_A_POD } from '../../runtime/local-pod.ts';
import type { Top } from './methods.ts';

export const TOP_PATH = '/usage/top';

function describe({ writers, kinds, addresses }: Top): string {
  if (writers.length === 0) return 'Nothing public was written in the last hour.';
  return [
    [
      ['WRITER', 'EVENTS', 'FROM', ''],
      ...writers.map((w) => [w.pubkey, w.events, w.address, w.banned ? 'banned' : '']),
    ],
    [['KIND', 'EVENTS'], ...kinds.map(({ kind, events }) => [kind, events])],
    [['ADDRESS', 'EVENTS'], ...addresses.map(({ address, events }) => [address, events])],
  ]
    .map(table)
    .join('\n\n');
}

export function addTopCommand(program: Command): void {
  onHost(program, 'top', 'show the top writers, kinds and addresses of the last hour').action(
    ({ host }: { host: string }, command: Command) =>
      withSession(async (session) => {
        const { settings, database } = session;
        const path = `${TOP_PATH}?community=${(await findCommunity(session, host)).id}`;
        const top = await askLocalPod<Top>(settings, database.secret, path).catch(({ message }: Error) => {
          throw new Failure(EXIT.tryLater, `Port ${settings.port} gave no counts: ${message}. ${BESIDE_A_POD}`);
        });
        print(command, top, describe);
        if (top.partial) console.error('The other pods could not be asked, so these are the counts of one.');
      }),
  );
}
