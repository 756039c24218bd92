import { isUtf8 } from 'node:buffer';
import { isRecord } from '../../../schema/event.ts';
import { groupBy } from '../../../schema/group-by.ts';
import { readJson } from '../../../schema/json.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { JSON_FIELDS, textOf, treeOf } from '../../../subsystems/workflow/index.ts';

const NOT_UTF8 = invalid('the input must be UTF-8');

/** The fields in a hook's body or a kind 46020's content, each as text. */
export function readInput(bytes: Buffer): Record<string, string> | Refusal {
  if (!isUtf8(bytes)) return NOT_UTF8;
  // Unlike a buffer, the decoder drops a byte order mark.
  const json = new TextDecoder().decode(bytes) || '{}';
  const input = readJson(Buffer.from(json));
  if (input instanceof Refusal) return input;
  if (!isRecord(input)) return invalid('the input must be a JSON object');
  const members = [...(treeOf(json).members ?? [])];
  const typed = members.flatMap(([name, { written }]) => (written[0] === '"' ? [] : name));
  const texts = Object.fromEntries(members.map(([name, node]) => [name, textOf(node)]));
  return { ...texts, [JSON_FIELDS]: JSON.stringify(typed) };
}

/** A name that comes twice is a list. GitHub and Slack send their JSON as a form's only field, `payload`. */
function readForm(text: string): Record<string, string> | Refusal {
  // The parser would replace what it cannot decode.
  const decoded = text.replace(/(%[\da-f]{2})+/gi, (run) =>
    isUtf8(Buffer.from(run.replaceAll('%', ''), 'hex')) ? '' : '\0',
  );
  if (decoded.includes('\0')) return NOT_UTF8;
  const fields = groupBy(new URLSearchParams(text), ([name]) => name);
  const payload = fields.get('payload')?.[0][1] ?? '';
  if (fields.size === 1 && /^\s*\{/.test(payload)) return readInput(Buffer.from(payload));
  const given = [...fields].map(([name, all]) => [name, all.length > 1 ? all.map(([, value]) => value) : all[0][1]]);
  return readInput(Buffer.from(JSON.stringify(Object.fromEntries(given))));
}

/** `curl -d` calls anything a form, so a body counts as one only if it also begins like one. */
export function readHookBody(bytes: Buffer, type: string | null): Record<string, string> | Refusal {
  const text =
    /^application\/x-www-form-urlencoded\b/i.test(type ?? '') && isUtf8(bytes) ? new TextDecoder().decode(bytes) : '';
  return /^[^\s={["][^\s=]*=/.test(text) ? readForm(text.replace(/\r?\n$/, '')) : readInput(bytes);
}
