// Plays one load in a process of its own, so that its work does not delay the quiet clients' clocks.
import { once } from 'node:events';
import type { Prepared } from './load.ts';
import { LOADS } from './loads.ts';
import { Noise, type Target } from './noise.ts';

export interface Order {
  readonly name: string;
  readonly target: Target;
  readonly data: Prepared;
}

process.send?.('ready');
const [{ name, target, data }] = (await once(process, 'message')) as [Order];
const noise = new Noise(target);
void LOADS.find((load) => load.name === name)?.play(noise, data);
await noise.hold();
process.send?.(noise.outcomes, () => process.exit());
