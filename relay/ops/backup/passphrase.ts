import { read } from 'read';
import { EXIT, Failure } from '../../../schema/failure.ts';

async function ask(prompt: string): Promise<string> {
  return read({ prompt, silent: true, output: process.stderr }).catch(() => {
    throw new Failure(EXIT.usage, 'No passphrase was given.');
  });
}

/** From the environment, or else the terminal. A new one is typed twice. */
export async function readPassphrase({ isNew }: { isNew: boolean }): Promise<string> {
  // One that was read from a file often brings a mark or a line ending along, which nobody could type at the prompt.
  const given = process.env.MERIDIAN_BACKUP_PASSPHRASE?.replace(/^\uFEFF|[\r\n]+$/g, '');
  if (given) return given;
  if (!process.stdin.isTTY) {
    throw new Failure(EXIT.usage, 'Set MERIDIAN_BACKUP_PASSPHRASE, or run this in a terminal to be asked for one.');
  }
  const typed = await ask('Passphrase:');
  if (!typed) throw new Failure(EXIT.usage, 'The passphrase cannot be empty.');
  if (isNew && typed !== (await ask('Again:'))) throw new Failure(EXIT.usage, 'The two passphrases differ.');
  return typed;
}
