import { randomBytes } from 'node:crypto';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { signEvent } from '../../../schema/signatures/sign.ts';
import { type Finding, fail, pass, run, type Verdict } from '../../core/command-line/finding.ts';
import type { Settings } from '../../runtime/settings.ts';
import { nameOf, Plugin } from './plugin.ts';

const REMEDY = 'Run MERIDIAN_WRITE_POLICY in a shell, and compare it with docs/public-relay.md.';

/** Starts the plugin and asks it about a note that is stored nowhere. Any of the three actions passes. */
async function askPlugin({ writePolicy: options }: Settings): Promise<Verdict[]> {
  if (!options) return [];
  let failure: string | undefined;
  const plugin = new Plugin(options, (level, text) => {
    if (level === 'error') failure ??= text;
  });
  const event = signEvent({ kind: 1, created_at: nowSeconds(), tags: [], content: 'meridian doctor' }, randomBytes(32));
  await plugin.ask(
    [{ event, json: serializeEvent(event), source: 'socket', keys: [], address: '127.0.0.1' }],
    'localhost',
  );
  plugin.close();
  const name = nameOf(options);
  return [failure ? fail(`${name} ${failure}, so it lets no event in.`, REMEDY) : pass(`${name} answers.`)];
}

export const checkPlugin = (settings: Settings): Promise<Finding[]> => run('plugin', () => askPlugin(settings), REMEDY);
