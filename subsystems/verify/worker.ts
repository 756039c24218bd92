import { workerData } from 'piscina';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';
import { verifyWithNoble } from '../../schema/signatures/noble.ts';
import { signEvent } from '../../schema/signatures/sign.ts';
import { createBatchEngine, loadKernel } from './batch.ts';
import { judge } from './judge.ts';

export interface WorkerSettings {
  engine: 'batch' | 'noble';
}

export interface SignTask {
  template: EventTemplate;
  secretKey: Uint8Array;
}

const settings: WorkerSettings = workerData;
const engine = settings.engine === 'batch' ? createBatchEngine(loadKernel()) : verifyWithNoble;

export function verify(lines: string): Uint8Array {
  return judge(engine, lines.split('\n'));
}

export function sign({ template, secretKey }: SignTask): NostrEvent {
  return signEvent(template, secretKey, engine);
}
