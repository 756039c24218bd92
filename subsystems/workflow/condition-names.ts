// Dotted names in conditions. Each becomes a variable of its own, so a missing one is blank and only its part is converted.
import type { CelInput, parse } from '@bufbuild/cel';
import { type Fields, JSON_FIELDS } from './definition.ts';
import type { JsonNode } from './json.ts';
import { NAME_FORMS, type Name, nameOf, reachInto } from './names.ts';

export type Expr = NonNullable<ReturnType<typeof parse>['expr']>;

export interface Reference extends Name {
  readonly variable: string;
  readonly written: string;
  /** It is inside `has()`. */
  readonly tested: boolean;
}

/** Deeper JSON is given to a condition as its text. */
const MOST_LEVELS = 32;

/** The parts of `a.b[0]['c']`, if an expression is no more than that. */
function partsOf(expr: Expr | undefined): string[] | undefined {
  if (!expr) return undefined;
  const { case: kind, value } = expr.exprKind;
  if (kind === 'identExpr') return [value.name];
  if (kind === 'selectExpr') return partsOf(value.operand)?.concat(value.field);
  if (kind !== 'callExpr' || value.function !== '_[_]') return undefined;
  const index = value.args[1].exprKind;
  const constant = index.case === 'constExpr' ? index.value.constantKind : undefined;
  const isKey = constant?.case === 'stringValue' || constant?.case === 'int64Value';
  return isKey ? partsOf(value.args[0])?.concat(String(constant.value)) : undefined;
}

/** Turns an expression that is a dotted name into a variable, and says which. `bound` are the loops' own names. */
export function takeReference(expr: Expr, bound: readonly string[]): Reference | undefined {
  const parts = partsOf(expr);
  if (!parts || !['trigger', 'steps'].includes(parts[0]) || bound.includes(parts[0])) return undefined;
  const [name, written] = [nameOf(parts), parts.join('.')];
  if (!name) throw new Error(`${written} is unknown here. Write ${NAME_FORMS}`);
  const tested = expr.exprKind.case === 'selectExpr' && expr.exprKind.value.testOnly;
  const variable = `$${Buffer.from(JSON.stringify([parts, tested])).toString('hex')}`;
  expr.exprKind = { case: 'identExpr', value: { $typeName: 'cel.expr.Expr.Ident', name: variable } };
  return { ...name, variable, written, tested };
}

function celOf({ written, members }: JsonNode, level = 0): CelInput {
  if (!members) {
    const whole = /^-?\d{1,19}$/.test(written) ? BigInt(written) : undefined;
    return whole !== undefined && whole === BigInt.asIntN(64, whole) ? whole : JSON.parse(written);
  }
  if (level === MOST_LEVELS) return written;
  const inner = [...members].map(([name, node]) => [name, celOf(node, level + 1)] as const);
  return written[0] === '[' ? inner.map(([, value]) => value) : new Map(inner);
}

/** `fields` have their flat names. A name that leads nowhere is the empty text. */
export function valueFor({ step, field, inside, tested }: Reference, fields: Fields): CelInput {
  const flat = step === undefined ? `trigger_${field}` : `steps_${step}_output_${field}`;
  if (inside.length > 0) {
    const node = reachInto(fields, flat, inside);
    return tested ? node !== undefined : node ? celOf(node) : '';
  }
  if (tested) return Object.hasOwn(fields, flat);
  const typed: string[] = JSON.parse(String(fields[`trigger_${JSON_FIELDS}`] ?? '[]'));
  const isJson = step === undefined ? typed.includes(field) : field === 'body';
  const node = isJson ? reachInto(fields, flat, []) : undefined;
  const value = Object.hasOwn(fields, flat) ? fields[flat] : '';
  return node ? celOf(node) : typeof value === 'number' ? BigInt(value) : value;
}
