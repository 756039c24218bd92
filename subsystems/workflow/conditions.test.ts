import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conditionFault, judge } from './conditions.ts';
import { evaluateConditions } from './worker.ts';

const word = fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 });
const atom = fc
  .tuple(word, fc.constantFrom('trigger_text', 'trigger_emoji'))
  .chain(([w, name]) =>
    fc.constantFrom(
      ...['contains', 'startsWith', 'endsWith', 'matches'].map((method) => `${name}.${method}('${w}')`),
      ...[`${name} == '${w}'`, `${name} != '${w}'`, `str_contains('${w}', ${name})`, `str_ends_with(${name}, '${w}')`],
      `int(${name}) > 0`,
    ),
  );
const condition = fc
  .tuple(fc.constantFrom('', '!'), atom, fc.constantFrom('&&', '||', '=='), atom)
  .map(([not, left, operator, right]) => `${not}((${left}) ${operator} (${right}))`);

test('ruling conditions out by their text changes no verdict', () => {
  const agrees = (conditions: string[], trigger_text: string, trigger_emoji: string) => {
    const subject = { trigger_text, trigger_emoji };
    const plain = [...judge(conditions, subject).entries()].filter(([, verdict]) => verdict !== false);
    expect(evaluateConditions({ conditions, subjects: [subject] })).toEqual([plain]);
  };
  fc.assert(fc.property(fc.array(fc.oneof(atom, condition)), word, word, agrees), { seed: 1 });
});

test('a condition cannot build a huge text', () => {
  const sum = (terms: number) => `size(${Array(terms).fill('trigger_text').join('+')}) > 0`;
  expect(conditionFault(sum(9), { trigger_text: '' }, false)).toBeUndefined();
  expect(conditionFault(sum(300), { trigger_text: '' }, false)).toMatch(/may have 8 of \+/);
});
