import type { Flags } from '../../../../schema/channel.ts';
import type { Tag } from '../../../../schema/event.ts';
import { mode } from '../client/community.ts';

/** Whoever may read the community. */
export const everyone = (): string =>
  mode.value === 'members' ? 'Every member of the community' : 'Anyone on the internet';

/** Who can read a channel, or with none, what is in no channel. */
export function readersOf(channel?: { private: boolean; people?: readonly string[] }): string {
  if (channel?.people?.length) return 'Only the people in this conversation can read it.';
  return channel?.private ? "Only the channel's members can read it." : `${everyone()} can read it.`;
}

/** The sets of flags that people choose between. */
export const FLAGS_OF = {
  public: [],
  announce: ['restricted', 'closed'],
  listed: ['private', 'restricted', 'closed'],
  hidden: ['private', 'restricted', 'closed', 'hidden'],
};

export type Openness = keyof typeof FLAGS_OF;

export function opennessOf(flags: Flags): Openness {
  if (flags.private) return flags.hidden ? 'hidden' : 'listed';
  return flags.restricted ? 'announce' : 'public';
}

/** `public` lifts every flag that is not named. */
export const tagsOf = (openness: Openness): Tag[] => ['public', ...FLAGS_OF[openness]].map((flag) => [flag]);

export const OPENNESS: [Openness, string][] = [
  ['public', 'Public'],
  ['announce', 'Public, and only its members post'],
  ['hidden', 'Private'],
  ['listed', 'Private, and others can ask to join'],
];

export function meaningOf(openness: Openness): string {
  return {
    public: `${everyone()} can read it.`,
    announce: `${everyone()} can read it. Joining takes an approval.`,
    hidden: 'Only the people who are added can read it, or see its name and purpose.',
    listed: `Only the people who are added can read it. ${everyone()} can see its name and purpose.`,
  }[openness];
}
