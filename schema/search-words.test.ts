import fc from 'fast-check';
import { expect, test } from 'vitest';
import { wordsOf } from './search-words.ts';

test('a text has the same words whichever parts of it need folding', () => {
  const piece = fc.constantFrom(
    ' ',
    ' ',
    'Ab',
    '7',
    '-',
    '\n',
    'x'.repeat(100),
    'É',
    '\u0301',
    '\u200d',
    'Σ',
    '日',
    '🎉',
    '\ud800',
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
      const text = pieces.join('');
      // Marks at both ends have the whole of it folded.
      expect(wordsOf(text)).toEqual(wordsOf(`¿ ${text} ¿`));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
