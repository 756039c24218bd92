import { isHex } from '../../schema/event.ts';
import { npubOf } from '../../schema/keys.ts';
import { StepFailure, type Value, type Variables } from './definition.ts';

const LONGEST_TEXT = 262_144;

const PLACEHOLDER =
  /\{\{ *(?:trigger\.([\w-]+)|steps\.(\w+)\.output\.(\w+)|secrets\.(\w+)) *(?:\| *(?:(npub)|truncate\((\d+)\)) *)?\}\}/g;

export type Secrets = ReadonlyMap<string, string>;

export function secretsIn(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].flatMap((match) => match[4] ?? []);
}

/** The trigger's fields that hold nobody's words. */
const PLAIN_FIELDS = new Set(['author', 'channel_id', 'timestamp', 'message_id', 'is_reply']);

/** Whether it may repeat what its run was given. A step's output may echo any of that. */
export function quotesInput(template: string): boolean {
  return [...template.matchAll(PLACEHOLDER)].some(([, field, step]) => (field ? !PLAIN_FIELDS.has(field) : step));
}

function own(fields: Record<string, Value> | undefined, name: string): Value | undefined {
  return fields && Object.hasOwn(fields, name) ? fields[name] : undefined;
}

function secret(secrets: Secrets | undefined, name: string): string {
  const value = secrets?.get(name);
  if (value === undefined) throw new StepFailure(`the secret ${name} is not set`);
  return value;
}

/** One pass, so a value is never read as a template. A name that has no value stays as written. */
export function render(
  template: string,
  scope: Variables & { secrets?: Secrets },
  encode = (text: string): string => text,
): string {
  let length = template.length;
  return template.replace(PLACEHOLDER, (written, field, step, output, name, npub, most) => {
    const value = name
      ? secret(scope.secrets, name)
      : own(field ? scope.trigger : scope.outputs.get(step), field ?? output);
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
