import type { JSX } from 'preact';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { isEphemeral, Kind, MESSAGE_KINDS } from '../../../../schema/kinds.ts';
import { nameIn } from '../../../console/app/client/channels.ts';
import { useEvents } from '../../../console/app/client/load.ts';
import { nameOf, profileOf } from '../../../console/app/client/profiles.ts';
import { Time } from '../../../console/app/ui/data.tsx';
import { Listing, Reason } from '../../../console/app/ui/listing.tsx';

const MOST_ACTS = 20;
const MOST_TOOLS = 50;

const DEEDS: Record<number, string> = {
  [Kind.profile]: 'Changed its profile',
  [Kind.deletion]: 'Deleted',
  [Kind.reaction]: 'Reacted',
  [Kind.edit]: 'Edited',
};

const deedOf = ({ kind }: NostrEvent): string =>
  DEEDS[kind] ?? (MESSAGE_KINDS.has(kind) ? 'Posted' : `Wrote kind ${kind}`);
const isText = ({ kind }: NostrEvent): boolean =>
  MESSAGE_KINDS.has(kind) || kind === Kind.edit || kind === Kind.reaction;

/** What a program says of itself in its profile. The relay enforces its channels and kinds, and cannot check this. */
export function toolsOf(key: string): string {
  const { tools } = profileOf(key)?.fields ?? {};
  const names = Array.isArray(tools) ? tools.filter((name) => typeof name === 'string') : [];
  return names.slice(0, MOST_TOOLS).join(', ');
}

/** Its newest events, as far as the reader may read them. */
export function Acts({ of }: { of: string }): JSX.Element {
  const acts = useEvents([{ authors: [of], limit: MOST_ACTS }]);
  const newest = (events: NostrEvent[]): NostrEvent[] =>
    events
      .filter(({ kind }) => !isEphemeral(kind))
      .sort((a, b) => b.created_at - a.created_at)
      .slice(0, MOST_ACTS);
  return (
    <Listing
      title="Recent acts"
      lead={`By ${nameOf(of)}, in the channels that you may read.`}
      of={{ ...acts, value: acts.value && newest(acts.value) }}
      none="Nothing that you may read"
      columns={{
        When: ({ created_at }) => <Time at={created_at} brief />,
        Did: deedOf,
        In: (event) => {
          const id = tagValue(event, 'h');
          return id === undefined ? 'The community' : nameIn(id);
        },
        Text: (event) => isText(event) && <Reason text={event.content} />,
      }}
    />
  );
}
