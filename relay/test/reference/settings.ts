import { HOSTING_VARIABLES } from '../../../schema/hosting/settings.ts';
import { DEFAULT_LIMITS } from '../../../schema/limits.ts';
import { variables } from '../../runtime/settings.ts';
import { code, page, table } from './markdown.ts';
import { docsOf, required } from './source.ts';

function variableTable(names: string[]): string {
  const docs = docsOf('relay/runtime/settings.ts#variables', 'shape');
  const rows = names.map((name) => {
    const { text, tags } = docs.get(name);
    const schema = variables.shape[name];
    const value = schema.parse(undefined);
    const fallback = tags.default?.[0] ?? (['string', 'number'].includes(typeof value) ? code(value) : 'none');
    // The refusal of a bad ceiling lists every limit, and the page has a table of those.
    const accepted = schema.description
      ?.replace(/ for \w+(, \w+){5,}$/, '')
      .replace(/^(\w+, )*\w+ or \w+$/, (choices) => choices.replace(/\b(?!or\b)\w+/g, code))
      .replace(/\S*:\/\/[^\s,]*|\B[@*][\w.]*\w|\*/g, code);
    const meaning = required(text, `the setting ${name} needs a comment`);
    return [code(name), fallback, accepted ? `${meaning} It takes ${accepted}.` : meaning];
  });
  return table(['Variable', 'Default', 'Meaning'], rows);
}

function limitTable(): string {
  const docs = docsOf('schema/limits.ts#DEFAULT_LIMITS');
  const rows = Object.entries(DEFAULT_LIMITS).map(([name, value]) => [
    code(name),
    name.endsWith('Bytes') && value % 2 ** 20 === 0 ? `${value / 2 ** 20} MiB` : value.toLocaleString('en'),
    required(docs.get(name).text, `the limit ${name} needs a comment`),
  ]);
  return table(['Limit', 'Default', 'What it limits'], rows);
}

export const settingsPage = (): string =>
  page(
    'Settings and limits',
    `These are the environment variables that the relay reads. Seconds and days may have fractions.
[Settings](settings.md) explains how they are used.`,
    '## Relay',
    variableTable(Object.keys(variables.shape).filter((name) => !(name in HOSTING_VARIABLES))),
    '## Hosting',
    'These variables turn on [hosting](hosting.md), with which people register communities of their own.',
    variableTable(Object.keys(HOSTING_VARIABLES)),
    '## Limits',
    `Each community chooses these, up to the operator's [ceilings](settings.md#ceilings). The limits whose names begin with
\`rate\` are for one member's key in ten seconds. Other keys, addresses and the whole community get
[multiples of them](access.md#rate-limits).`,
    limitTable(),
  );
