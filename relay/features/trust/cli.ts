import { type Command, Option } from 'commander';
import { wholeNumber } from '../../core/command-line/arguments.ts';
import { onHost, running } from '../../core/command-line/methods.ts';
import { table } from '../../core/command-line/output.ts';
import { TRUST_METHODS } from './methods.ts';
import { DEEPEST } from './web.ts';

export const depthOption = new Option(
  '--trust-depth <follows>',
  'while it is curated, keys within this many follows of a member may write; 0 turns that off',
).argParser(wholeNumber(0, DEEPEST));

export function addTrustCommands(program: Command): void {
  onHost(program, 'trust', 'count the keys that the web of trust admits').action(
    running(TRUST_METHODS.gettrust, ({ depth, mode, admitted }) => {
      if (depth === 0) return 'The web of trust is off. Turn it on with: meridian community set HOST --trust-depth 2';
      if (mode !== 'curated') return `The depth is ${depth}, but it counts only while the community is curated.`;
      const counts = table([['FOLLOWS', 'KEYS'], ...admitted.map((count, i) => [i + 1, count])]);
      return admitted.length < depth ? `${counts}\nThe rest of depth ${depth} does not fit in memory.` : counts;
    }),
  );
}
