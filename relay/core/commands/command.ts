import type { Channel } from '../../../schema/channel.ts';
import { isHex, type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Plan } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import type { Answer } from '../admission/answer.ts';
import type { Tenant } from '../tenants/tenant.ts';

export interface CommandContext {
  readonly tenant: Tenant;
  readonly view: AccessView;
  readonly event: NostrEvent;
  /** Its author, or the owner of the workflow that sent it. */
  readonly actor: string;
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

const MOST_SUBJECTS = 1000;

/** The keys in a command's `p` tags. */
export function subjectsOf(event: NostrEvent, most = MOST_SUBJECTS): string[] | Refusal {
  const keys = [...new Set(tagValues(event, 'p'))];
  const valid = keys.length > 0 && keys.length <= most && keys.every((key) => isHex(key, 64));
  return valid ? keys : new Refusal('invalid', `it needs from 1 to ${most} p tags, each with a key in hex`);
}

export function reasonOf(event: NostrEvent): string {
  return tagValue(event, 'reason') ?? event.content;
}

/** A tag's value in seconds, as milliseconds. */
export function timeIn(value: string | undefined): number | undefined | Refusal {
  if (value === undefined) return undefined;
  return /^\d{1,10}$/.test(value) ? Number(value) * 1000 : new Refusal('invalid', 'a time must be in Unix seconds');
}
