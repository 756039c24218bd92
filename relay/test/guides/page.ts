// Reads a page of the docs as steps to follow. docs/testing.md has the conventions.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { ROOT } from '../support/relay-process.ts';

export interface Step {
  command: string;
  /** What the page says that it prints. */
  output: string;
  /** Why it cannot run in a test. */
  notRun?: string;
}

export const tokensOf = (path: string) =>
  new MarkdownIt({ html: true }).parse(readFileSync(join(ROOT, path), 'utf8'), {});

export const firstBlock = (path: string, language: string) =>
  tokensOf(path)
    .find(({ info }) => info === language)
    .content.trimEnd();

/** A command follows `$ `, and goes on after a line that ends in a backslash. */
const COMMAND = /^\$ ((?:.*\\\n)*.*)\n/m;

function commandsOf(block: string, notRun?: string): Step[] {
  const [before, ...parts] = block.split(COMMAND);
  if (before) throw new Error(`This is neither a command nor what one prints:\n${before}`);
  return parts.flatMap((command, at) => (at % 2 ? [] : { command, output: parts[at + 1], notRun }));
}

export function stepsOf(path: string): Step[] {
  return tokensOf(path).flatMap(({ type, info, content }, at, tokens) => {
    if (type !== 'fence') return [];
    if (info === 'console') return commandsOf(content, /^<!-- not run: (.+) -->/.exec(tokens[at - 1].content)?.[1]);
    const file = /Save this as\s`(.+?)`/.exec(tokens[at - 2].content)?.[1];
    if (!file) throw new Error(`This block is neither commands nor a file to save:\n${content}`);
    return { command: `cat >${file} <<'END_OF_FILE'\n${content}END_OF_FILE`, output: '' };
  });
}
