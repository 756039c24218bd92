import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Channel, isPostable, optionsOf } from '../client/channels.ts';
import { manage } from '../client/http.ts';
import { useLoad } from '../client/load.ts';
import { Field } from './forms.tsx';
import { Await } from './page.tsx';

/** With `none`, the choice can be left open. */
export function ChannelField({ channels, none }: { channels: Channel[] | undefined; none?: string }): JSX.Element {
  const options = optionsOf(channels?.filter(isPostable));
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

type Held = { subject: string; channel?: string; role: string; until?: string | null };

/** A role that has an end may lie over a longer membership. The next role then starts out with that one's end. */
export function RoleFields({ of, options }: { of: Held; options: (readonly [string, string])[] }): JSX.Element {
  const { subject, channel, role, until = null } = of;
  const [chosen, choose] = useState(role);
  const beneath = useLoad(async () => {
    const { grant, allowed } = until ? await manage('can', subject, 'read', channel, { asOf: until }) : {};
    return allowed && grant?.channel === (channel ?? null) ? grant.until : until;
  });
  return (
    <>
      <Field label="Role" name="role" options={options} initial={role} onChoose={choose} />
      <Await for={beneath}>{(end) => <Terms end={chosen === role ? until : end} />}</Await>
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
