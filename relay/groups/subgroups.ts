import type { Channel } from '../../schema/channel.ts';
import { tagValues } from '../../schema/event.ts';
import { invalid, Refusal } from '../../schema/reasons.ts';
import type { AccessView } from '../access/view.ts';
import type { Context } from '../commands/command.ts';
import { need } from '../members/roles.ts';

const MOST_DEPTH = 100;
const MOST_CHILDREN = 5000;

function parentOf(view: AccessView, { parent }: Channel): Channel | undefined {
  return parent === undefined ? undefined : view.channel(parent);
}

/** The channel's parent, without it. */
function detach(view: AccessView, channel: Channel): Channel[] {
  const parent = parentOf(view, channel);
  return parent ? [{ ...parent, children: parent.children.filter((id) => id !== channel.id) }] : [];
}

function attach({ view, actor }: Context, channel: Channel, id: string): Channel | Refusal {
  const parent = view.channel(id);
  if (id === channel.id) return invalid('a group cannot be its own ancestor');
  if (!parent || parent.deleted || parent.type === 'dm') return invalid('the parent does not exist');
  const refusal = need(view, actor, 'manage', parent);
  if (refusal) return refusal;
  let depth = 0;
  for (let above: Channel | undefined = parent; above; above = parentOf(view, above)) {
    if (above.id === channel.id) return invalid('a group cannot be its own ancestor');
    if (++depth > MOST_DEPTH) return invalid(`groups may nest ${MOST_DEPTH} deep`);
  }
  if (parent.children.length >= MOST_CHILDREN) return invalid(`a group may have ${MOST_CHILDREN} children`);
  return { ...parent, children: [...parent.children, channel.id] };
}

/** Whoever finds a parent sees these, and need not be able to find the others. */
export function shownChildren(view: AccessView, { children }: Channel): string[] {
  return children.filter((id) => !view.channel(id)?.hidden);
}

/** NIP-29 subgroups: the edited channel in its new place, and the parents that this changes. */
export function placeInTree(context: Context, channel: Channel, whole: boolean): Channel[] | Refusal {
  const { view, event } = context;
  const parents = tagValues(event, 'parent');
  const listed = tagValues(event, 'child');
  if (parents.length > 1) return invalid('a group has one parent at most');
  const named = new Set(whole || listed.length > 0 ? listed : channel.children);
  const children = [...new Set([...named, ...channel.children])];
  if (children.length > channel.children.length || !shownChildren(view, channel).every((id) => named.has(id))) {
    return invalid("the child tags must list this group's children, all of them and no others");
  }
  const parent: string | undefined = whole ? parents[0] : (parents[0] ?? channel.parent);
  const placed = { ...channel, parent, children };
  if (parent === channel.parent) {
    // A new version of the parent has its list of children signed again.
    const above = channel.hidden !== view.channel(channel.id)?.hidden && parentOf(view, channel);
    return above ? [placed, above] : [placed];
  }
  const adopter = parent === undefined ? [] : attach(context, channel, parent);
  return adopter instanceof Refusal ? adopter : [placed, ...detach(view, channel)].concat(adopter);
}

/** What deleting a channel does to its relatives: its children become roots. */
export function removeFromTree(view: AccessView, channel: Channel): Channel[] {
  const children = channel.children.flatMap((id) => view.channel(id) ?? []);
  return [...detach(view, channel), ...children.map((child) => ({ ...child, parent: undefined }))];
}
