/** A reader puts its own names and dates in. A channel is given by its id, and a time in milliseconds. */
export type Part = string | { readonly key: string } | { readonly channel: string } | { readonly time: number };
export type Sentence = Part[];

type Piece = Part | Sentence | number | false | null | undefined;

/** A template whose empty values are left out. */
export function say(texts: TemplateStringsArray, ...pieces: Piece[]): Sentence {
  const parts = (piece: Piece): Sentence => (typeof piece === 'number' ? [String(piece)] : piece ? [piece].flat() : []);
  return texts.flatMap((text, i) => [...parts(text), ...parts(pieces[i])]);
}

/** "a, b and c". */
export function listOf(items: readonly (Part | Sentence)[]): Sentence {
  return items.flatMap((item, i) => say`${i > 0 && (i === items.length - 1 ? ' and ' : ', ')}${item}`);
}

export function plainText(sentence: Sentence): string {
  const text = (part: Exclude<Part, string>): string =>
    'key' in part ? part.key : 'channel' in part ? `#${part.channel}` : new Date(part.time).toISOString();
  return sentence.map((part) => (typeof part === 'string' ? part : text(part))).join('');
}
