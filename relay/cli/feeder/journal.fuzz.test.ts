import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect } from 'vitest';
import { Failure } from '../../../schema/failure.ts';
import { damage, fuzz, JSON_TOKENS } from '../../test/properties/fuzz.ts';
import { Journal } from './journal.ts';

const folder = mkdtempSync(join(tmpdir(), 'meridian-journal-'));
const path = join(folder, 'journal.jsonl');
afterAll(() => rmSync(folder, { recursive: true }));

const stateOf = ({ filters, stamps }: Journal) => structuredClone({ filters, stamps: [...stamps] });
const stamp = (uid: string, to?: object) => ({ digest: 'd', uid, received: 1, created_at: 2, to });

const journal = new Journal(folder);
/** What it held before its first write, and after each. */
const states = [stateOf(journal)];
for (const [id, each] of [[1, stamp('a', { channel: 'é\n', kind: 9 })], [2, stamp('b')], [1], [2, stamp('c')]]) {
  journal.filters = [`😀/${states.length}`];
  journal.set(id, each);
  await journal.save();
  states.push(stateOf(journal));
}
const whole = readFileSync(path);
await journal.close();

function open(bytes: Buffer) {
  writeFileSync(path, bytes);
  return new Journal(folder);
}

fuzz(
  'a journal that is cut anywhere holds what its last whole write left',
  { runs: 60, outcomes: ['0', '1', '2', '3'] },
  fc.noBias(fc.nat(whole.length)),
  (length) => {
    const bytes = whole.subarray(0, length);
    const writes = bytes.filter((byte) => byte === 0x0a).length;
    expect(stateOf(open(bytes))).toEqual(states[writes]);
    return `${writes}`;
  },
);

fuzz(
  'a damaged journal is read, or refused by name and left as it is',
  { runs: 100, outcomes: ['read', 'refused'] },
  damage(JSON_TOKENS).map((spoil) => spoil(whole)),
  (bytes) => {
    try {
      return open(bytes) && 'read';
    } catch (error) {
      expect(error).toBeInstanceOf(Failure);
      expect(error.message).toMatch(`${path} is damaged`);
      expect(readFileSync(path).equals(bytes)).toBe(true);
      return 'refused';
    }
  },
);
