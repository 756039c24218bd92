// Plays one load in a process of its own, so that its work does not delay the quiet clients' clocks.
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { Prepared } from './load.ts';
import { LOADS } from './loads.ts';
import { Noise, type Target } from './noise.ts';

const AUTOGROUP = '/proc/self/autogroup';

export interface Order {
  readonly name: string;
  readonly target: Target;
  readonly data: Prepared;
}

// It runs at the lowest priority, but Linux may share the processors between sessions first.
if (existsSync(AUTOGROUP)) writeFileSync(AUTOGROUP, String(constants.priority.PRIORITY_LOW));
process.send?.('ready');
const [{ name, target, data }] = (await once(process, 'message')) as [Order];
const noise = new Noise(target);
void LOADS.find((load) => load.name === name)?.play(noise, data);
await noise.hold();
process.send?.(noise.outcomes, () => process.exit());
