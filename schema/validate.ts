// The one place where zod's issues become words. A schema's own message goes before these.

import type { z } from 'zod';
import { Refusal } from './reasons.ts';

type Issue = z.core.$ZodRawIssue;
type Path = readonly PropertyKey[];

const TYPES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'an object',
  record: 'an object',
};
const FORMATS: Record<string, string> = { url: 'a URL', email: 'an email address', uuid: 'a UUID' };
const LONGEST_NAME = 40;
const MOST_CHOICES = 30;

const brief = (name: PropertyKey): string => String(name).slice(0, LONGEST_NAME);

function oneOf(values: readonly unknown[]): string {
  const shown = values.slice(0, MOST_CHOICES).map((value) => JSON.stringify(value));
  return shown.length === 1 ? `it must be ${shown[0]}` : `it must be one of ${shown.join(', ')}`;
}

function bound(origin: string, limit: number | bigint, side: 'least' | 'most', inclusive = true): string {
  const unit = { string: 'character', array: 'item' }[origin];
  if (unit) return `it must have at ${side} ${limit} ${unit}${limit === 1 ? '' : 's'}`;
  return inclusive ? `it must be ${limit} at ${side}` : `it must be ${side === 'least' ? 'above' : 'below'} ${limit}`;
}

function inPlainWords(issue: Issue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `${TYPES[issue.expected] ?? 'another value'} is needed`;
    case 'too_small':
      return bound(issue.origin, issue.minimum, 'least', issue.inclusive);
    case 'too_big':
      return bound(issue.origin, issue.maximum, 'most', issue.inclusive);
    case 'invalid_value':
      return oneOf(issue.values);
    case 'unrecognized_keys':
      return `there is no option ${JSON.stringify(brief(issue.keys[0]))}`;
    case 'invalid_key':
      return issue.issues[0].message;
    case 'invalid_format':
      return issue.format in FORMATS ? `${FORMATS[issue.format]} is needed` : 'it is not written in the right form';
    case 'invalid_union':
      return Array.isArray(issue.options) ? oneOf(issue.options) : 'it has none of the forms that are allowed';
    default:
      return 'that value is not allowed';
  }
}

/** For a caller of `safeParse` that reports every issue. */
export const PLAIN_WORDS = { error: inPlainWords };

export const dotted = (path: Path): string => path.map(brief).join('.');

/** The input as the schema reads it, or a refusal that names its first fault. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  nameOf: (path: Path) => string = dotted,
): z.output<Schema> | Refusal {
  const parsed = schema.safeParse(input, PLAIN_WORDS);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  const name = nameOf(path);
  return new Refusal('invalid', name ? `${name}: ${message}` : message);
}
