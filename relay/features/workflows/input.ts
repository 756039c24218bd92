import { isUtf8 } from 'node:buffer';
import { isRecord } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|\S/g;

/** Each member of a valid JSON object as text. `JSON.parse` would round a long id, and make version 1.10 into 1.1. */
function membersOf(json: string): [string, string][] {
  const members: [string, string][] = [];
  let [tokens, depth]: [string[], number] = [[], 0];
  for (const token of json.match(TOKEN)?.slice(1) ?? []) {
    if (depth === 0 && (token === ',' || token === '}')) {
      const value = tokens.slice(2).join('');
      if (value) members.push([JSON.parse(tokens[0]), value[0] === '"' ? JSON.parse(value) : value]);
      tokens = [];
      continue;
    }
    if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    tokens.push(token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token);
  }
  return members;
}

/** The fields in a hook's body or a kind 46020's content. */
export function readInput(bytes: Buffer): Record<string, string> | Refusal {
  if (!isUtf8(bytes)) return invalid('the input must be UTF-8');
  // Unlike a buffer, the decoder drops a byte order mark.
  const json = new TextDecoder().decode(bytes) || '{}';
  const input = readJson(Buffer.from(json));
  if (input instanceof Refusal) return input;
  return isRecord(input) ? Object.fromEntries(membersOf(json)) : invalid('the input must be a JSON object');
}
