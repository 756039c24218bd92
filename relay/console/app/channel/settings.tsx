import type { JSX } from 'preact';
import { FLAGS, type Flags } from '../../../../schema/channel.ts';
import { hasTag, type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { type Channel, myRoleIn, titleOf, useChannels } from '../client/channels.ts';
import { query } from '../client/http.ts';
import { newestOf } from '../client/load.ts';
import { confirm } from '../ui/confirm.tsx';
import { formatDuration } from '../ui/data.tsx';
import { EditForm } from '../ui/edit-form.tsx';
import { Field, type Values } from '../ui/forms.tsx';
import { Card } from '../ui/page.tsx';
import { LONGEST_NAME, OpennessField, readName } from './create.tsx';
import { command } from './join.tsx';
import { meaningOf, type Openness, opennessOf, tagsOf } from './readers.ts';

const every = (seconds: number): string => `One message in ${formatDuration(seconds)} from each person`;
const TEXTS = ['name', 'about', 'topic', 'slow_mode'];
const SLOW_MODES = [['', 'Off'], ...[10, 30, 60, 300, 3600].map((seconds) => [String(seconds), every(seconds)])] as [
  string,
  string,
][];

function valuesOf(events: readonly NostrEvent[]): Values {
  const [metadata = { tags: [] }] = newestOf(events);
  const flags = Object.fromEntries(FLAGS.map((flag) => [flag, hasTag(metadata, flag)])) as Flags;
  const texts = TEXTS.map((name) => [name, tagValue(metadata, name) ?? '']);
  return { ...Object.fromEntries(texts), openness: opennessOf(flags) };
}

/** Whether more people could then read the channel, or its name. */
function widens(from: string, to: string): boolean {
  const level = (openness: string): number => ({ hidden: 0, listed: 1 })[openness] ?? 2;
  return level(to) > level(from);
}

export function Settings({ channel }: { channel: Channel }): JSX.Element {
  const { id } = channel;
  const filter = { kinds: [Kind.groupMetadata], '#d': [id] };
  const stored = valuesOf([channel.event]);
  const others = useChannels().value?.filter((other) => other.id !== id);
  const save = async ({ openness, ...texts }: Values, now: Values, reason: string): Promise<void> => {
    if ('name' in texts) texts.name = readName(texts.name, others);
    if (openness && widens(now.openness, openness)) {
      const history = openness === 'listed' ? '' : ' That includes everything that was ever said in it.';
      await confirm(`Open up ${titleOf(channel)}?`, meaningOf(openness as Openness) + history, 'Open it up');
    }
    // An edit that has a topic changes only what it names.
    const tags = [...Object.entries({ topic: now.topic, ...texts }), ...(openness ? tagsOf(openness as Openness) : [])];
    await command(Kind.editGroup, id, tags, reason);
  };
  return (
    <Card title="Settings">
      <EditForm
        submit="Save"
        stored={stored}
        fetch={async () => valuesOf((await query(filter)).events)}
        save={(changed, now, { reason = '' }) => save(changed, now, reason)}
      >
        <Field label="Name" name="name" initial={stored.name} maxLength={LONGEST_NAME} required />
        <Field label="What is it for?" name="about" rows={2} initial={stored.about} />
        <Field label="Topic" name="topic" initial={stored.topic} hint="What it is about just now." />
        <OpennessField key={stored.openness} initial={stored.openness as Openness} />
        <Field
          label="Slow mode"
          name="slow_mode"
          initial={stored.slow_mode}
          options={[
            ...new Map([
              ...SLOW_MODES,
              ...(stored.slow_mode ? [[stored.slow_mode, every(Number(stored.slow_mode))] as const] : []),
            ]),
          ]}
          hint="It spares moderators."
        />
        {channel.private && !myRoleIn(id) && (
          <Field
            label="Reason"
            name="reason"
            hint="Opening a channel that you are not in takes one. Its members are shown it."
          />
        )}
      </EditForm>
    </Card>
  );
}
