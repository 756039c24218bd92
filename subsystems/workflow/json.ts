// JSON as it was written. `JSON.parse` would round a long id, and make version 1.10 into 1.1.
import { unlessThrown } from '../../schema/errors.ts';

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const TOKEN = new RegExp(String.raw`${STRING}|[\w.+-]+|[[\]{}]`, 'g');
const STRING_OR_SPACE = new RegExp(String.raw`${STRING}|\s+`, 'g');

export interface JsonNode {
  written: string;
  /** An object's by name, and a list's by their places from 0. */
  readonly members?: Map<string, JsonNode>;
}

/** The value of a text that is valid JSON, in one pass and without recursion. */
export function treeOf(json: string): JsonNode {
  const top = { node: { written: '', members: new Map<string, JsonNode>() }, start: 0, isList: true };
  const open: (typeof top)[] = [top];
  let name: string | undefined;
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    const { node: parent, start, isList } = open[open.length - 1];
    if (token === '}' || token === ']') {
      parent.written = json.slice(start, index + 1);
      open.pop();
    } else if (!isList && name === undefined) {
      name = JSON.parse(token);
    } else {
      const inner = token === '{' || token === '[' ? { written: '', members: new Map<string, JsonNode>() } : undefined;
      parent.members.set(name ?? String(parent.members.size), inner ?? { written: token });
      if (inner) open.push({ node: inner, start: index, isList: token === '[' });
      name = undefined;
    }
  }
  return top.node.members.get('0') as JsonNode;
}

/** Nothing if the text is not JSON. */
export function tryTreeOf(text: string): JsonNode | undefined {
  return unlessThrown(() => JSON.parse(text)) === undefined ? undefined : treeOf(text);
}

/** A string as its text, and any other value as compact JSON. */
export function textOf({ written }: JsonNode): string {
  if (written[0] === '"') return JSON.parse(written);
  return written.replace(STRING_OR_SPACE, (token) => (token[0] === '"' ? JSON.stringify(JSON.parse(token)) : ''));
}
