import type { Channel } from '../../../schema/channel.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { membersOf } from '../access/can.ts';
import type { AccessView } from '../access/view.ts';
import type { Signed } from './committer.ts';
import { isWider, type Readers, readersIn, type SourceEvidence } from './source.ts';

/** An event that more people would read here than could at its source. */
export class Widening extends Refusal {
  constructor(cause: string, name: string) {
    // The id is a stranger's text, and the operator may paste the flag into a shell.
    const word = /^[\w:.-]+$/.test(name) ? name : `'${name.replace(/\p{Cc}/gu, '?').replaceAll("'", "'\\''")}'`;
    super('restricted', `${cause}. To bring them in all the same, add: --gated ${word}`);
  }
}

const COMMUNITY = new Widening(
  'the source was, or may have been, for its members only, and anyone can read this community',
  'community',
);

/** Keeps what was gated at its source from a wider audience here, unless `--gated` has named the channel or the community. */
export function visibilityGuard(view: AccessView, source: SourceEvidence, gated: readonly string[]) {
  /** By channel, whether it has members that it did not have at the source. It holds for one epoch. */
  const strangers = new Map<string, boolean>();
  let epoch = 0;
  const named: ReadonlySet<string> = new Set(gated);

  function names(id: string): boolean {
    return named.has(`channel:${id}`);
  }

  function faultOf(channel: Channel, here: Readers, there: Readers): string | undefined {
    if (isWider(here, there)) return 'is not';
    // Whoever has let people into a copy of that same channel has chosen its readers.
    const authority = source.authority(channel.id);
    if (authority && [channel.source, view.community.self].includes(authority)) return undefined;
    return hasStrangers(channel) ? 'has other members' : undefined;
  }

  function hasStrangers({ id, number }: Channel): boolean {
    if (epoch !== view.epoch) strangers.clear();
    epoch = view.epoch;
    let found = strangers.get(id);
    if (found === undefined) {
      const listed = source.members(id);
      found = membersOf(view, number).some(({ subject }) => !listed.has(subject));
      strangers.set(id, found);
    }
    return found;
  }

  return {
    names,
    check(signed: Signed, channel: Channel | undefined): Widening | undefined {
      const there = source.readers(signed, channel?.id);
      if (there === 'anyone' || (channel && names(channel.id))) return undefined;
      const here = readersIn(view, channel);
      if (there === 'community' || !channel)
        return here === 'anyone' && !named.has('community') ? COMMUNITY : undefined;
      const fault = faultOf(channel, here, there);
      if (!fault) return undefined;
      const was = there === 'direct' ? 'direct' : 'private';
      const cause = `the channel ${JSON.stringify(channel.id)} was ${was} at the source, and the one here ${fault}`;
      return new Widening(cause, `channel:${channel.id}`);
    },
  };
}
