import type { Channel } from '../../../schema/channel.ts';
import { tagValues } from '../../../schema/event.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { CommandContext } from '../../core/commands/command.ts';

export type EditContext = Pick<CommandContext, 'view' | 'actor' | 'event'>;

const MOST_DEPTH = 100;
const MOST_CHILDREN = 5000;

function parentOf(view: AccessView, { parent }: Channel): Channel | undefined {
  return parent === undefined ? undefined : view.channel(parent);
}

function childrenOf(view: AccessView, { children }: Channel): Channel[] {
  return children.flatMap((id) => view.channel(id) ?? []);
}

/** The channel's parent, without it. */
function detach(view: AccessView, channel: Channel): Channel[] {
  const parent = parentOf(view, channel);
  return parent ? [{ ...parent, children: parent.children.filter((id) => id !== channel.id) }] : [];
}

function attach({ view, actor }: EditContext, channel: Channel, id: string): Channel | Refusal {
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

/** The channel without its hidden relatives, which whoever finds it need not be able to find. */
export function withShownRelatives(view: AccessView, channel: Channel): Channel {
  const children = channel.children.filter((id) => !view.channel(id)?.hidden);
  return { ...channel, parent: parentOf(view, channel)?.hidden ? undefined : channel.parent, children };
}

/** NIP-29 subgroups: the edited channel under its new parent, and the parents that this changes. */
export function placeInTree(context: EditContext, channel: Channel, whole: boolean): Channel[] | Refusal {
  const { view, event } = context;
  const parents = tagValues(event, 'parent');
  const listed = tagValues(event, 'child');
  if (parents.length > 1) return invalid('a group has one parent at most');
  const shown = withShownRelatives(view, channel);
  const named = new Set(whole || listed.length > 0 ? listed : channel.children);
  const children = [...new Set([...named, ...channel.children])];
  if (children.length > channel.children.length || !shown.children.every((id) => named.has(id))) {
    return invalid("the child tags must list this group's children, all of them and no others");
  }
  // A client cannot restate a parent that it is not shown.
  const unnamed = whole && shown.parent !== undefined ? undefined : channel.parent;
  const parent = parents.length > 0 ? parents[0] || undefined : unnamed;
  const placed = { ...channel, parent, children };
  // A new version of a relative has its state signed again, with or without this channel's id.
  const showsOtherwise = channel.hidden !== view.channel(channel.id)?.hidden;
  const below = showsOtherwise ? childrenOf(view, channel) : [];
  if (parent === channel.parent) {
    const above = showsOtherwise && parentOf(view, channel);
    return above ? [placed, above, ...below] : [placed, ...below];
  }
  const adopter = parent === undefined ? [] : attach(context, channel, parent);
  return adopter instanceof Refusal ? adopter : [placed, ...detach(view, channel), ...below].concat(adopter);
}

/** What deleting a channel does to its relatives: its children become roots. */
export function removeFromTree(view: AccessView, channel: Channel): Channel[] {
  return [...detach(view, channel), ...childrenOf(view, channel).map((child) => ({ ...child, parent: undefined }))];
}
