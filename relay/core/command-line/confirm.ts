import { createInterface } from 'node:readline/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';

export function needTerminal(): void {
  if (!process.stdin.isTTY) throw new Failure(EXIT.usage, 'There is no terminal to confirm on. Add --yes to go ahead.');
}

/** Asks before something is erased, and ends the command unless the answer is yes. */
export async function confirm(question: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure(EXIT.failed, 'Nothing was erased.');
}
