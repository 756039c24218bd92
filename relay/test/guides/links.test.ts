import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/relay-process.ts';
import { tokensOf } from './page.ts';

function pagesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    if (/^(node_modules|dist|\..*)$/.test(entry.name)) return [];
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return pagesIn(path);
    return path.endsWith('.md') ? path : [];
  });
}

/** As GitHub makes them: lower case, no punctuation, a hyphen for each space, and a number after a repeat. */
function anchorsOf(tokens): string[] {
  const slugs = tokens
    .filter((_, at) => tokens[at - 1]?.type === 'heading_open')
    .map(({ children }) => children.map(({ content }) => content).join(''))
    .map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{M}\p{N}_ -]/gu, '')
        .replaceAll(' ', '-'),
    );
  return slugs.map((slug, at) => {
    const repeats = slugs.slice(0, at).filter((earlier) => earlier === slug).length;
    return repeats ? `${slug}-${repeats}` : slug;
  });
}

const relativeLinksOf = (tokens): string[] =>
  tokens
    .flatMap(({ children }) => children ?? [])
    .flatMap((token) => token.attrGet('href') ?? token.attrGet('src') ?? [])
    .filter((target) => !URL.canParse(target));

const pages = new Map(pagesIn('.').map((path) => [path, tokensOf(path)]));
const anchors = new Map([...pages].map(([path, tokens]) => [path, anchorsOf(tokens)]));

function resolve(page: string, link: string) {
  const [file, anchor] = link.split('#').map(decodeURIComponent);
  const path = file ? join(dirname(page), file) : page;
  const inCheckout = !path.startsWith('..') && existsSync(join(ROOT, path));
  return { path, found: inCheckout && (anchor === undefined || anchors.get(path)?.includes(anchor) === true) };
}

test.each([
  ['../../README.md', true],
  ['team.md#start-the-relay', true],
  ['#before-you-start', true],
  ['README.md#start-the-relay', false],
  ['../examples/nip98.mjs#top', false],
  ['nothing.md', false],
  ['../../..', false],
])('a link from the list of guides to %s resolves: %s', (link, found) => {
  expect(resolve('docs/guides/README.md', link).found).toBe(found);
});

test('every relative link in the Markdown files leads to a file, and every anchor to a heading', () => {
  const broken = [...pages].flatMap(([page, tokens]) =>
    relativeLinksOf(tokens)
      .filter((link) => !resolve(page, link).found)
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page of the docs', () => {
  const linked = relativeLinksOf(pages.get('README.md')).map((link) => resolve('README.md', link).path);
  expect([...pages.keys()].filter((page) => page.startsWith('docs/') && !linked.includes(page))).toEqual([]);
});
