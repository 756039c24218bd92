import type { JSX } from 'preact';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { formatNumber, Person, Time } from '../../../console/app/ui/data.tsx';
import { Button, Check, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Page, Status } from '../../../console/app/ui/page.tsx';

const count = ({ events }: { events: number }): string => formatNumber(events);

export function LastHour(): JSX.Element {
  const top = useMethod('gettop');
  const purges = useMethod('listdeletions');
  const blocked = useMethod('listblockedips');
  const refresh = (): void => {
    for (const each of [top, purges, blocked]) each.reload();
  };
  const ban = async (key: string, { reason, purge }: Values): Promise<void> => {
    await purges.change(purge ? 'purgepubkey' : 'banpubkey', key, reason);
    top.reload();
  };
  const block = ({ address, reason }: Values): Promise<unknown> => blocked.change('blockip', address, reason);
  return (
    <Page
      title="Last hour"
      lead="Who wrote the most. Private channels and messages are not counted, and addresses are forgotten after an hour."
      actions={<Button onClick={refresh}>Refresh</Button>}
    >
      <Listing
        title="Writers"
        lead={top.value?.partial ? 'The other pods could not be asked, so these are the counts of one.' : undefined}
        of={{ ...top, value: top.value?.writers }}
        none="Nothing was written"
        keyOf={({ pubkey }) => pubkey}
        columns={{
          Person: ({ pubkey }) => <Person of={pubkey} />,
          Events: count,
          From: ({ address }) => address,
          State: ({ banned }) => banned && <Status of="banned" />,
          Actions: ({ pubkey, banned }) => (
            <Danger
              verb={banned ? 'Purge' : 'Ban'}
              what={nameOf(pubkey)}
              submit={banned ? 'Purge now' : 'Ban now'}
              run={(values) => ban(pubkey, banned ? { ...values, purge: 'on' } : values)}
            >
              <Field label="Reason" name="reason" />
              {banned ? (
                <p>Their events are erased for good, apart from direct messages.</p>
              ) : (
                <Check label="Also erase their events for good, apart from direct messages" name="purge" />
              )}
            </Danger>
          ),
        }}
      />
      <Listing
        title="Addresses"
        of={{ ...top, value: top.value?.addresses }}
        none="No address has written"
        keyOf={({ address }) => address}
        columns={{
          Address: ({ address }) => address,
          Events: count,
          Actions: ({ address }) => (
            <Danger verb="Block" what={address} submit="Block now" run={block}>
              <Field
                label="Address or range"
                name="address"
                initial={address}
                hint="Such as 203.0.113.0/24."
                required
              />
              <Field label="Reason" name="reason" />
            </Danger>
          ),
        }}
      />
      <Listing
        title="Kinds"
        of={{ ...top, value: top.value?.kinds }}
        none="No kind was written"
        columns={{ Kind: ({ kind }) => kind, Events: count }}
      />
      <Listing
        title="Purges under way"
        of={purges}
        none="No purge is under way"
        columns={{
          Person: ({ filter }) => filter.authors?.map((key) => <Person key={key} of={key} />),
          Began: ({ began }) => <Time at={began} />,
          Erased: ({ erased }) => formatNumber(erased),
          Actions: ({ id }) => <Button onClick={() => purges.change('canceldeletion', id)}>Cancel</Button>,
        }}
      />
      <Listing
        title="Blocked addresses"
        of={blocked}
        none="No address is blocked"
        keyOf={({ ip }) => ip}
        columns={{
          Address: ({ ip }) => ip,
          Reason: ({ reason }) => reason,
          Actions: ({ ip }) => <Button onClick={() => blocked.change('unblockip', ip)}>Lift</Button>,
        }}
      />
    </Page>
  );
}
