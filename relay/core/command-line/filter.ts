import { InvalidArgumentError, Option } from 'commander';
import { isRecord } from '../../../schema/event.ts';
import { type Filter, readFilters } from '../../../schema/filter.ts';
import { readJson } from '../../../schema/json.ts';
import { DEFAULT_LIMITS } from '../../../schema/limits.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { ignoredExtension } from '../../../schema/search.ts';

const ALL = Number.POSITIVE_INFINITY;
const NO_LIMITS = { ...DEFAULT_LIMITS, maxFilterValues: ALL, defaultLimit: ALL, maxLimit: ALL };

/**
 * An operator's filter, which no limit of the community cuts short. What a script writes for a missing value is refused,
 * though a REQ would take it as no condition, since that could turn one key's deletion into everyone's.
 */
export function readOperatorFilter(json: string, takesLimit = false): Filter | Refusal {
  const input = readJson(Buffer.from(json));
  if (input instanceof Refusal || !isRecord(input)) return invalid('a filter is a JSON object, such as {"kinds":[1]}');
  const unset = Object.keys(input).find((key) => input[key] === null);
  if (unset) return invalid(`${JSON.stringify(unset.slice(0, 40))} is null; give it a value, or leave it out`);
  if ('limit' in input && !takesLimit) return invalid('this command takes no limit; narrow it with since and until');
  const filters = readFilters([input], NO_LIMITS, true);
  if (filters instanceof Refusal) return filters;
  const [filter] = filters;
  if ('page' in input) return invalid('this command takes no page');
  const ignored = typeof input.search === 'string' && ignoredExtension(input.search);
  if (ignored) return invalid(`search would ignore ${ignored.slice(0, 40)}; put it in quotes, or leave it out`);
  const searches = 'search' in input || 'search_mode' in input;
  return searches && !filter.search?.wanted.length ? invalid('search needs a word to look for') : filter;
}

export interface GivenFilter {
  readonly json: string;
  readonly filter: Filter;
}

export function filterOption(description: string, takesLimit = false): Option {
  return new Option('--filter <json>', description).argParser((json): GivenFilter => {
    const filter = readOperatorFilter(json, takesLimit);
    if (filter instanceof Refusal) throw new InvalidArgumentError(`Mend the filter: ${filter.cause}.`);
    return { json: JSON.stringify(JSON.parse(json)), filter };
  });
}
