import { EXIT, Failure } from '../../../schema/failure.ts';
import { readFilters } from '../../../schema/filter.ts';
import { DEFAULT_LIMITS, HIGHEST_LIMIT } from '../../../schema/limits.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Direction, Link } from '../../../subsystems/links/index.ts';
import { readRelayUrl } from '../../core/command-line/parsers.ts';
import { readConfig, type Section, toJson, type Value } from './config-file.ts';

export const ROUTER_FILE_BYTES = 1024 * 1024;

type RouterLink = Pick<Link, 'url' | 'direction' | 'filter'> & { readonly name: string };

const DIRECTIONS = new Map<Value | undefined, Direction>([
  ['down', 'pull'],
  ['up', 'push'],
  ['both', 'both'],
]);
/** They decide nothing about which events cross. */
const TUNING = new Map([
  ['connectionTimeout', 'a link waits 15 s for a connection'],
  ['verbose', 'a link counts events, and logs none'],
]);
const PLUGINS = new Map([
  ['pluginDown', 'a link runs no plugin of its own; MERIDIAN_WRITE_POLICY sees what every link pulls'],
  ['pluginUp', 'a link runs no plugin on what it sends; narrow its filter instead'],
]);
/** A URL's parser would take what follows the first address for its host or its path. */
const SEVERAL = /\s|[,;]wss?:\/\//i;

function readStream(stream: string, fields: Section, refuse: (field: string, cause: string) => void): RouterLink[] {
  for (const field of fields.keys())
    if (!['dir', 'urls', 'filter'].includes(field)) refuse(field, PLUGINS.get(field) ?? 'it is not known');
  const direction = DIRECTIONS.get(fields.get('dir'));
  const [urls, filter = new Map()] = [fields.get('urls'), fields.get('filter')];
  if (!direction) refuse('dir', 'it must be "up", "down" or "both"');
  const conditions = toJson(filter) as RouterLink['filter'];
  // So that a dry run finds it too. How many values it may have is for the community to say.
  const read = readFilters([conditions], { ...DEFAULT_LIMITS, maxFilterValues: HIGHEST_LIMIT });
  if (!(filter instanceof Map)) refuse('filter', 'it must be one filter, such as { "kinds": [0, 3] }');
  else if (filter.has('limit')) refuse('filter.limit', 'a link takes every match');
  else if (read instanceof Refusal) refuse('filter', read.cause);
  if (!Array.isArray(urls) || urls.length === 0) refuse('urls', 'it must be a list of one URL or more');
  const name = stream.replace(/[^\w.-]+/g, '-').slice(0, 56) || 'stream';
  return (Array.isArray(urls) ? urls : []).flatMap((given, i) => {
    const url = typeof given === 'string' && /^\s*wss?:\/\//i.test(given) && readRelayUrl(given)?.href;
    if (!url) refuse('urls', `number ${i + 1} must be a ws:// or wss:// URL without a password`);
    else if (SEVERAL.test(String(given).trim()))
      refuse('urls', `number ${i + 1} must be one URL, with no space; quote each by itself`);
    if (!url || !direction) return [];
    return { name, url, direction, filter: conditions };
  });
}

/** Numbers the links that would have the same name. */
function numbered(links: readonly RouterLink[]): RouterLink[] {
  const uses = new Map<string, number>();
  for (const { name } of links) uses.set(name, (uses.get(name) ?? 0) + 1);
  const last = new Map<string, number>();
  return links.map((link) => {
    if (uses.get(link.name) === 1) return link;
    let number = (last.get(link.name) ?? 0) + 1;
    while (uses.has(`${link.name}-${number}`)) number++;
    last.set(link.name, number);
    return { ...link, name: `${link.name}-${number}` };
  });
}

/** A strfry router's file as a link for each URL of each stream. Throws a `Failure` that names all that links cannot do. */
export function readRouterFile(bytes: Uint8Array): { links: RouterLink[]; notes: string[] } {
  if (bytes.length > ROUTER_FILE_BYTES) throw new Failure(EXIT.usage, 'A router file may be 1 MB long.');
  const text = new TextDecoder().decode(bytes);
  if (/[\0\ufffd]/.test(text)) throw new Failure(EXIT.usage, 'The file is not UTF-8 text. Save it as UTF-8.');
  const config = readConfig(text);
  const faults: string[] = [];
  const refuse = (path: string, cause: string): unknown => faults.push(`${path}: ${cause}`.replace(/\p{Cc}/gu, '?'));
  const notes: string[] = [];
  for (const field of config.keys()) {
    if (TUNING.has(field)) notes.push(`${field} does not apply: ${TUNING.get(field)}.`);
    else if (field !== 'streams') refuse(field, 'it is not known');
  }
  const streams = config.get('streams');
  if (!(streams instanceof Map)) refuse('streams', 'the file needs this section');
  const links = [...(streams instanceof Map ? streams : [])].flatMap(([name, fields]) => {
    if (fields instanceof Map)
      return readStream(name, fields, (field, cause) => refuse(`streams.${name}.${field}`, cause));
    refuse(`streams.${name}`, 'it must be a section');
    return [];
  });
  if (faults.length > 0) throw new Failure(EXIT.usage, `Nothing was imported.\n${faults.slice(0, 100).join('\n')}`);
  return { links: numbered(links), notes };
}
