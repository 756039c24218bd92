// The dotted names of templates and conditions: which can exist, and the JSON that they reach into.
import { BLANK_OUTPUTS, BLANK_TRIGGER, type Fields, type Step } from './definition.ts';
import { type JsonNode, tryTreeOf } from './json.ts';

/** `trigger.FIELD` or `steps.ID.output.FIELD`, and then a path inside that field. */
export interface Name {
  readonly step?: string;
  readonly field: string;
  readonly inside: readonly string[];
}

/** What a step can name. With `open`, the trigger's caller gives it fields. */
export interface Known {
  readonly earlier: readonly Step[];
  readonly open: boolean;
}

export const NAME_FORMS = 'trigger.FIELD or steps.ID.output.FIELD';

export function nameOf([root, ...parts]: readonly string[]): Name | undefined {
  if (root === 'trigger' && parts.length > 0) return { field: parts[0], inside: parts.slice(1) };
  const [step, output, field, ...inside] = parts;
  return root === 'steps' && output === 'output' && field !== undefined ? { step, field, inside } : undefined;
}

/** Why a name can never have a value, if it cannot. */
export function nameFault({ step, field, inside }: Name, { earlier, open }: Known): string | undefined {
  if (step === undefined) {
    if (!Object.hasOwn(BLANK_TRIGGER, field))
      return open ? undefined : `this trigger has only ${Object.keys(BLANK_TRIGGER).join(', ')}`;
    const theirs = open ? `; the caller's own is trigger.input_${field}` : '';
    return inside.length > 0 ? `trigger.${field} has nothing inside it${theirs}` : undefined;
  }
  const action = earlier.find(({ id }) => id === step)?.action;
  if (!action) return `no earlier step has the id ${step}`;
  const fields = Object.keys(BLANK_OUTPUTS[action]);
  if (!fields.includes(field)) return `the output of ${action} has ${fields.join(', ') || 'no fields'}`;
  return inside.length > 0 && field !== 'body' ? `${field} has nothing inside it` : undefined;
}

/** Each text is read once, however many names reach into it. */
const trees = new WeakMap<Fields, Map<string, JsonNode | undefined>>();

/** What is at a path in the JSON that a field holds, if it holds any. */
export function reachInto(fields: Fields, field: string, inside: readonly string[]): JsonNode | undefined {
  if (!Object.hasOwn(fields, field)) return undefined;
  const read = trees.get(fields) ?? new Map<string, JsonNode | undefined>();
  trees.set(fields, read);
  if (!read.has(field)) read.set(field, tryTreeOf(String(fields[field])));
  return inside.reduce((outer, name) => outer?.members?.get(name), read.get(field));
}
