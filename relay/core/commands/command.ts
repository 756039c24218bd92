import type { Channel } from '../../../schema/channel.ts';
import { isHex, type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Plan } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import type { Answer } from '../admission/admission.ts';
import { channelIdOf, NEEDS_CHANNEL, NO_SUCH_CHANNEL } from '../admission/placement.ts';
import type { References } from '../admission/references.ts';
import type { AdmissionSlots, CommandKind } from '../admission/rule.ts';
import type { Tenant } from '../tenants/tenant.ts';

export interface CommandContext {
  readonly tenant: Tenant;
  readonly view: AccessView;
  readonly event: NostrEvent;
  /** Its author, or the owner of the workflow that sent it. */
  readonly actor: string;
  readonly references: References;
}

export interface CommandPlan extends Plan<Answer> {
  /** The command is stored as an event: in this channel, or with null, in the community. */
  readonly keepIn?: Channel | null;
}

export type Planned = CommandPlan | Refusal;

/** Says what an event asks to change, if its author may. It may be called again, and changes nothing itself. */
export type Command = (context: CommandContext) => Planned | Promise<Planned>;

/** A command about the existing channel in its `h` tag. */
export type ChannelCommand = (context: CommandContext, channel: Channel) => Planned | Promise<Planned>;

export interface CommandDefinition extends CommandKind {
  readonly plan: Command;
  /** Its refusal is recorded, since whoever holds the event could send it again once it would pass. */
  readonly changesAccess?: true;
  /** Sent again, it gets `OK false`, which NIP-29 wants for a join that adds nobody. */
  readonly refusesRepeat?: true;
}

export interface CommandSlots extends AdmissionSlots {
  /** Where two definitions name a kind, the later one holds. */
  readonly commands?: readonly CommandDefinition[];
}

export function inChannel(command: ChannelCommand): Command {
  return (context) => {
    const id = channelIdOf(context.event) ?? NEEDS_CHANNEL;
    if (id instanceof Refusal) return id;
    const channel = context.view.channel(id);
    return channel && !channel.deleted ? command(context, channel) : NO_SUCH_CHANNEL;
  };
}

const MOST_SUBJECTS = 1000;

/** The keys in a command's `p` tags. */
export function subjectsOf(event: NostrEvent, most = MOST_SUBJECTS): string[] | Refusal {
  const keys = [...new Set(tagValues(event, 'p'))];
  const valid = keys.length > 0 && keys.length <= most && keys.every((key) => isHex(key, 64));
  return valid ? keys : invalid(`it needs from 1 to ${most} p tags, each with a key in hex`);
}

export function reasonOf(event: NostrEvent): string {
  return tagValue(event, 'reason') ?? event.content;
}

/** A tag's value in seconds, as milliseconds. */
export function timeIn(value: string | undefined): number | undefined | Refusal {
  if (value === undefined) return undefined;
  return /^\d{1,10}$/.test(value) ? Number(value) * 1000 : invalid('a time must be in Unix seconds');
}
