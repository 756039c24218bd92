export const code = (text: unknown): string => `\`${text}\``;

export const sentence = (text: string): string =>
  text.replace(/^./, (first) => first.toUpperCase()).replace(/([^.])$/, '$1.');

/** Unpadded, so that one changed cell changes one line. */
export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

/** Keeps the order in which each group is first met. */
export function groupBy<Item>(items: Iterable<Item>, nameOf: (item: Item) => string): [string, Item[]][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.set(nameOf(item), [...(groups.get(nameOf(item)) ?? []), item]);
  return [...groups];
}

/** A page in `docs/reference/`. Links are written as from `docs/`, as they are in the source's comments. */
export function page(title: string, ...blocks: (string | string[])[]): string {
  const note = '<!-- Generated from the source by `npm run reference`. Change the source, not this file. -->';
  const text = [`# ${title}`, note, ...blocks.flat()].filter(Boolean).join('\n\n');
  return `${text.replace(/\]\((?!#|https?:)/g, '](../').replaceAll('](../reference/', '](')}\n`;
}
