// Never run. `npm run typecheck` fails if one of these mistakes compiles.
import type { Command } from 'commander';
import { manage } from '../console/app/client/http.ts';
import { run } from '../core/command-line/methods.ts';
import { MEDIA_METHODS } from '../features/media/methods.ts';

export async function inTheConsole(key: string): Promise<unknown[]> {
  // @ts-expect-error: no method has this name
  await manage('listgrant');
  // @ts-expect-error: the role is missing
  await manage('addgrant', key);
  // @ts-expect-error: there is no such option
  await manage('listgrants', { chanel: 'general' });
  // @ts-expect-error: there is no such action
  await manage('who', 'delete');
  // @ts-expect-error: the result has no such field
  (await manage('getsettings')).title;
  const pagesAreJoined: { pubkey: string }[] = await manage('listmembers');
  return pagesAreJoined;
}

export async function onTheCommandLine(command: Command, key: string): Promise<void> {
  // @ts-expect-error: no method has this name
  await run(command, MEDIA_METHODS.setquota, [], String);
  // @ts-expect-error: a quota is a number
  await run(command, MEDIA_METHODS.setkeyquota, [key, '5'], String);
  // @ts-expect-error: the result has no such field
  await run(command, MEDIA_METHODS.blobusage, [], ({ total }) => total);
}
