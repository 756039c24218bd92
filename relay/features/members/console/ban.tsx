import type { JSX } from 'preact';
import { may } from '../../../console/app/client/community.ts';
import { client, manage } from '../../../console/app/client/http.ts';
import { Check, Field, type Values } from '../../../console/app/ui/forms.tsx';

const HOUR_SECONDS = 3600;
const PENALTIES = [
  ['ban', 'Ban: they can neither read nor post'],
  ['1', 'Time out for an hour'],
  ['24', 'Time out for a day'],
  ['168', 'Time out for a week'],
] as const;

/** With `none`, nothing need be done to the person. */
export function PenaltyFields({ label, none, reason }: { label: string; none?: string; reason?: string }): JSX.Element {
  return (
    <>
      <Field label={label} name="penalty" options={none ? [['', none], ...PENALTIES] : PENALTIES} />
      {may('manage') && <Check label="With a ban, erase everything that they have posted" name="purge" />}
      <Field label="Reason" name="reason" initial={reason} maxLength={1000} />
    </>
  );
}

export async function penalize(key: string, { penalty, purge, reason }: Values): Promise<void> {
  if (purge && penalty !== 'ban') throw new Error('Erasing everything goes with a ban.');
  if (penalty === 'ban') await manage(purge ? 'purgepubkey' : 'banpubkey', key, reason);
  else if (penalty) await manage('timeoutpubkey', key, client.now() + Number(penalty) * HOUR_SECONDS, reason);
}
