import { isHex, type NostrEvent, type Tag, tagValue } from '../../../schema/event.ts';
import { CHANNEL_ROLES, type ChannelRole } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';

type Tagged = Pick<NostrEvent, 'tags'>;

const MOST_PROTECTIONS = 50;
const RULES = ['no-force-push', 'no-delete', 'require-patch'];

export const BAD_NAME = invalid(
  'a repository name is 1 to 64 of A-Z a-z 0-9 . _ - with no dot first, no two dots and no .git last',
);

export function isRepositoryName(name: string): boolean {
  return /^[\w-][\w.-]{0,63}$/.test(name) && !/\.\.|\.git$/.test(name);
}

export function announcementAddress({ owner, name }: { owner: string; name: string }): string {
  return `${Kind.repository}:${owner}:${name}`;
}

/** Every value of the tags with this name, since NIP-34 puts several in one. */
export function allValues({ tags }: Tagged, name: string): string[] {
  return tags.flatMap((tag) => (tag[0] === name ? tag.slice(1) : []));
}

export function maintainersOf(announcement: Tagged): string[] {
  return allValues(announcement, 'maintainers').filter((key) => isHex(key, 64));
}

/** The id of the channel that gives the repository its roles. An `h` tag also keeps the announcement in it. */
export function channelNamed(announcement: Tagged): string | undefined {
  return tagValue(announcement, 'h') ?? tagValue(announcement, 'buzz-channel');
}

/** The role in a `push:ROLE` rule. */
export function roleOfRule(rule: string): ChannelRole | undefined {
  const role = rule.replace(/^push:/, '');
  return role !== rule && Object.hasOwn(CHANNEL_ROLES, role) ? (role as ChannelRole) : undefined;
}

export const protectionsOf = ({ tags }: Tagged): string[][] => tags.filter(([name]) => name === 'buzz-protect');

/** `*` is one segment, and a last `**` is the rest. */
function covers(pattern: string, ref: string): boolean {
  const [wanted, given] = [pattern.split('/'), ref.split('/')];
  const open = wanted.at(-1) === '**';
  if (open ? given.length < wanted.length : given.length !== wanted.length) return false;
  return wanted.every((segment, i) => segment === given[i] || segment === '*' || segment === '**');
}

export function rulesFor(protections: readonly Tag[], ref: string): string[] {
  return protections.flatMap(([, pattern = '', ...rules]) => (covers(pattern, ref) ? rules : []));
}

/** A protection that could not take effect is refused, so that nobody relies on it. */
export function checkProtections(announcement: Tagged): Refusal | undefined {
  const protections = protectionsOf(announcement);
  if (protections.length > MOST_PROTECTIONS)
    return invalid(`a repository may have ${MOST_PROTECTIONS} buzz-protect tags`);
  for (const [, pattern = '', ...rules] of protections) {
    if (pattern.length > 255 || !/^refs(?=\/)(\/([^/*]+|\*))*(\/\*\*)?$/.test(pattern)) {
      return invalid('a buzz-protect pattern starts with refs/, and has * only as a segment or a last **');
    }
    if (rules.length === 0 || rules.length > 10 || !rules.every((rule) => RULES.includes(rule) || roleOfRule(rule)))
      return invalid(`a buzz-protect rule is push:ROLE, ${RULES.join(', ')}`);
  }
  return undefined;
}
