import { isHex } from '../../schema/event.ts';
import { npubOf } from '../../schema/keys.ts';
import { type Fields, StepFailure, type Value, type Variables } from './definition.ts';
import { textOf } from './json.ts';
import { type Known, NAME_FORMS, nameFault, reachInto } from './names.ts';

const LONGEST_TEXT = 262_144;

const PLACEHOLDER =
  /\{\{ *(?:(?:trigger\.([\w-]+)|steps\.(\w+)\.output\.(\w+))((?:\.[\w-]+|\[\d+\])*)|secrets\.(\w+)|('\{\{')) *(?:\| *(?:(npub)|truncate\((\d+)\)) *)?\}\}/g;
/** Whatever else is in double braces and begins like a name. */
const MISWRITTEN = /\{\{\s*[a-z_][^{}]*\}\}/i;

export type Secrets = ReadonlyMap<string, string>;

const partsIn = (path: string): string[] => path.match(/[\w-]+/g) ?? [];

export function secretsIn(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].flatMap((match) => match[5] ?? []);
}

/** The first name in a template that can never have a value, and why. */
export function templateFault(template: string, known: Known): string | undefined {
  for (const [written, field, step, output, path] of template.matchAll(PLACEHOLDER)) {
    const fault = path !== undefined && nameFault({ step, field: field ?? output, inside: partsIn(path) }, known);
    if (fault) return `${written} can have no value: ${fault}`;
  }
  const [written] = MISWRITTEN.exec(template.replace(PLACEHOLDER, ' ')) ?? [];
  const forms = `${NAME_FORMS}, with | npub or | truncate(N) if need be; for the braces themselves, write {{'{{'}}`;
  return written && `${written.slice(0, 100)} is no template. Write ${forms}`;
}

/** The trigger's fields that hold nobody's words. */
const PLAIN_FIELDS = new Set(['author', 'channel_id', 'timestamp', 'message_id', 'is_reply']);

/** Whether it may repeat what its run was given. A step's output may echo any of that. */
export function quotesInput(template: string): boolean {
  return [...template.matchAll(PLACEHOLDER)].some(([, field, step]) => (field ? !PLAIN_FIELDS.has(field) : step));
}

/** What is missing or null is empty, since services leave out what does not apply. */
function textInside(fields: Fields | undefined, field: string, path: string): string {
  const node = fields && reachInto(fields, field, partsIn(path));
  return node && node.written !== 'null' ? textOf(node) : '';
}

function own(fields: Record<string, Value> | undefined, name: string): Value | undefined {
  return fields && Object.hasOwn(fields, name) ? fields[name] : undefined;
}

function secret(secrets: Secrets | undefined, name: string): string {
  const value = secrets?.get(name);
  if (value === undefined) throw new StepFailure(`the secret ${name} is not set`);
  return value;
}

/** One pass, so a value is never read as a template. A field that has no value stays as written. */
export function render(
  template: string,
  scope: Variables & { secrets?: Secrets },
  encode = (text: string): string => text,
): string {
  let length = template.length;
  return template.replace(PLACEHOLDER, (written, field, step, output, path, name, braces, npub, most) => {
    if ((path || braces) && !scope.checked) return written;
    if (braces) return '{{';
    const fields = field ? scope.trigger : scope.outputs.get(step);
    const value = name ? secret(scope.secrets, name) : (path ? textInside : own)(fields, field ?? output, path);
    if (value === undefined) return written;
    let text = String(value);
    if (npub && isHex(text, 64)) text = npubOf(text);
    // A part of a secret could not be recognised in an answer.
    if (most && !name) text = [...text.slice(0, 2 * most)].slice(0, +most).join('');
    text = encode(text);
    length += text.length - written.length;
    if (length > LONGEST_TEXT) throw new StepFailure(`a template came to more than ${LONGEST_TEXT} characters`);
    return text;
  });
}
