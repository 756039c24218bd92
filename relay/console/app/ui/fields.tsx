import type { JSX } from 'preact';
import { type Channel, optionsOf } from '../client/channels.ts';
import { Field } from './forms.tsx';

/** With `none`, the choice can be left open. */
export function ChannelField({ channels, none }: { channels: Channel[] | undefined; none?: string }): JSX.Element {
  const options = optionsOf(channels?.filter(({ people, archived }) => people.length === 0 && !archived));
  return <Field label="Channel" name="channel" options={none ? [['', none], ...options] : options} required={!none} />;
}

/** When a grant ends, and why it is given. */
export function Terms({ end, start }: { end?: string | null; start?: boolean }): JSX.Element {
  return (
    <>
      {start && <Field label="From" name="since" type="datetime-local" hint="Empty for now." />}
      <Field
        label="Until"
        name="until"
        type="datetime-local"
        initial={fieldDate(end)?.slice(0, 16) ?? ''}
        hint="Empty for no end."
      />
      <Field label="Reason" name="justification" maxLength={1000} />
    </>
  );
}

/** What a date field holds, which is in the browser's time zone, as the relay takes it. */
export const dateOf = (typed: string | undefined): string | undefined =>
  typed ? new Date(typed).toISOString() : undefined;

/** The other way round. */
export function fieldDate(iso: string | null | undefined): string | undefined {
  const date = new Date(iso ?? '');
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19);
}

export function kindsOf(typed: string): number[] {
  const parts = typed.split(/[\s,;]+/).filter(Boolean);
  if (parts.every((part) => /^\d+$/.test(part))) return parts.map(Number);
  throw new Error('Kinds are whole numbers with commas between them, such as 9, 7.');
}
