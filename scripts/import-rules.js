// The layout's rules for imports, as docs/architecture.md gives them. Type imports count, and tests are exempt.
import { posix } from 'node:path';

/** Each may import itself and those before it. What is not listed, such as perf/, may import all of them. */
const LAYERS = [
  ['schema/'],
  ['subsystems/'],
  ['relay/runtime/'],
  ['relay/core/'],
  ['relay/client/'],
  ['relay/features/', 'relay/console/'],
  ['relay/relay.ts'],
  ['relay/ops/'],
  ['relay/cli/'],
];
/** A subsystem or a feature. Its console pages are a separate program, so they are a unit of their own. */
const UNIT = /^(subsystems\/[^/]+|relay\/features\/[^/]+(\/console)?)\//;

/** @typedef {readonly [from: string, to: string]} Import */

/**
 * @param {string} path
 * @returns {number}
 */
function layerOf(path) {
  const layer = LAYERS.findIndex((prefixes) => prefixes.some((prefix) => path.startsWith(prefix)));
  return layer < 0 ? LAYERS.length : layer;
}

/**
 * @param {Import} edge
 * @returns {string | undefined} The rule that it breaks.
 */
function brokenRule([from, to]) {
  if (layerOf(to) > layerOf(from)) return 'a layer imports only those below it';
  if (/^relay\/(ops|cli)\//.test(from) && to.startsWith('relay/features/'))
    return 'features are reached through relay.ts';
  const [own, unit] = [from, to].map((path) => UNIT.exec(path)?.[1]);
  if (!unit || own?.startsWith(`${unit}/`) || own === unit || from.startsWith('perf/')) return undefined;
  if (from.startsWith('subsystems/')) return 'subsystems never import each other';
  return /^index\.tsx?$/.test(to.slice(unit.length + 1)) ? undefined : `${unit} is used through its index.ts`;
}

/**
 * The folders that an import joins: the two that hold the files, and the two siblings that hold those.
 * @param {Import} edge
 * @returns {Import[]}
 */
function foldersOf(edge) {
  const [from, to] = edge.map((path) => posix.dirname(path));
  if (from === to) return [];
  const [a, b] = [from.split('/'), to.split('/')];
  const depth = a.findIndex((name, index) => name !== b[index]) + 1;
  if (depth === 0 || depth > b.length) return [[from, to]];
  return [
    [from, to],
    [`${a.slice(0, depth).join('/')}/**`, `${b.slice(0, depth).join('/')}/**`],
  ];
}

/**
 * @param {ReadonlyMap<string, string>} sources Each file's text, by its path from the root.
 * @returns {string[]} A line for each import that breaks a rule.
 */
export function checkImports(sources) {
  const imports = [...sources].flatMap(([path, text]) =>
    [...text.matchAll(/(?:from |import |import\()'(\.[^']+)'/g)].map(
      ([, target]) => /** @type {Import} */ ([path, posix.join(posix.dirname(path), target)]),
    ),
  );
  /** @type {Map<string, Set<string>>} */
  const imported = new Map();
  for (const [from, to] of imports.filter((edge) => !brokenRule(edge)).flatMap(foldersOf)) {
    imported.set(from, (imported.get(from) ?? new Set()).add(to));
  }
  /** @type {(edge: Import) => boolean} */
  const closesCircle = ([from, to]) => {
    const reached = new Set([to]);
    for (const folder of reached) for (const next of imported.get(folder) ?? []) reached.add(next);
    return reached.has(from);
  };
  return imports.flatMap((edge) => {
    const rule = brokenRule(edge) ?? (foldersOf(edge).some(closesCircle) && 'their folders are in a circle');
    return rule ? [`${edge[0]} imports ${edge[1]}: ${rule}`] : [];
  });
}
