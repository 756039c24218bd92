import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type ChannelAccess, levelIn } from '../../../../schema/grants.ts';
import { type Channel, nameIn } from '../../../console/app/client/channels.ts';
import { Field, type Values } from '../../../console/app/ui/forms.tsx';

const REACH = [
  ['named', 'Only the channels that I choose'],
  ['all', 'Every public channel'],
] as const;
const LEVELS = [
  ['write', 'Read and write'],
  ['read', 'Read only'],
  ['', 'No access'],
] as const;
const PREFIX = 'channel:';

interface Props {
  channels: readonly Channel[] | undefined;
  /** Null for every public channel. */
  initial?: ChannelAccess<string> | null;
}

/** A channel that is named already keeps its field even if the reader cannot find it, so saving does not drop it. */
export function AccessFields({ channels = [], initial = { read: [], write: [] } }: Props): JSX.Element {
  const [reach, setReach] = useState(initial ? 'named' : 'all');
  const [chosen, setChosen] = useState(initial ? [...initial.write, ...initial.read] : []);
  const others = channels.filter(({ id, people }) => people.length === 0 && !chosen.includes(id));
  const options = [['', 'Choose…'], ...others.map(({ id }) => [id, nameIn(id)] as const)] as const;
  return (
    <>
      <Field label="It may use" name="reach" options={REACH} initial={reach} onChoose={setReach} />
      {reach === 'named' && (
        <>
          {chosen.map((id) => (
            <Field
              key={id}
              label={nameIn(id)}
              name={PREFIX + id}
              options={LEVELS}
              initial={initial ? levelIn(initial, id) : undefined}
            />
          ))}
          <Field
            label="Add a channel"
            name="adding"
            options={options}
            onChoose={(id) => id && setChosen([...chosen, id])}
            hint="It also answers in direct channels."
          />
        </>
      )}
    </>
  );
}

export function accessOf(values: Values): { read: string[]; write: string[] } | null {
  const at = (level: string): string[] =>
    Object.keys(values).flatMap((name) =>
      name.startsWith(PREFIX) && values[name] === level ? name.slice(PREFIX.length) : [],
    );
  return values.reach === 'all' ? null : { read: at('read'), write: at('write') };
}
