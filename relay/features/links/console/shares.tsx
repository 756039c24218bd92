import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { manage } from '../../../console/app/client/http.ts';
import { Copy } from '../../../console/app/ui/data.tsx';
import { ChannelField } from '../../../console/app/ui/fields.tsx';
import { Ask, Check, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Card } from '../../../console/app/ui/page.tsx';
import { STATUS_COLUMNS, useStatuses } from './status.tsx';

export const asUrl = (typed: string): string => (typed.includes('://') ? typed.trim() : `wss://${typed.trim()}`);

export function Shares(): JSX.Element {
  const shares = useStatuses<'listshares'>(() => manage('listshares'));
  const channels = useChannels();
  const [offer, setOffer] = useState<string>();
  const makeOffer = async ({ channel, peer, onward }: Values): Promise<void> =>
    setOffer(
      (await shares.change('offershare', channel, asUrl(peer), { onward: !!onward, url: location.origin })).offer,
    );
  const actions = (
    <div class="row">
      <Ask button="Offer a channel" submit="Make the offer" onSubmit={makeOffer}>
        <ChannelField channels={channels.value} />
        <Field
          label="The other community"
          name="peer"
          placeholder="wss://relay.example.com"
          hint="It will read the channel's whole history."
          required
        />
        <Check label="It may pass the channel on to further communities" name="onward" />
      </Ask>
      <Ask
        button="Accept an offer"
        submit="Accept"
        onSubmit={({ text, merge }) => shares.change('acceptshare', text, { merge: !!merge })}
      >
        <Field
          label="Offer"
          name="text"
          hint="The channel starts as a private one here, with only you in it."
          required
        />
        <Check label="If a channel here has the same id, share that one with all its history" name="merge" />
      </Ask>
    </div>
  );
  return (
    <>
      {offer && (
        <Card
          title="Your offer"
          lead="Send it to the other community's owner. It works once, for seven days, and only there."
        >
          <Copy label="Offer to send" text={offer} />
        </Card>
      )}
      <Listing
        title="Shared channels"
        actions={actions}
        of={shares}
        none="No channel is shared."
        columns={{
          Channel: ({ channel }) => nameIn(channel ?? ''),
          With: ({ url }) => new URL(url).host,
          Side: ({ side, onward }) => `${side}${onward ? ', may be passed on' : ''}`,
          ...STATUS_COLUMNS,
          '': ({ id, state }) =>
            state !== 'ended' && (
              <Danger verb="End" what="this share" submit="End it for good" run={() => shares.change('endshare', id)}>
                Each side keeps the messages that it has.
              </Danger>
            ),
        }}
      />
    </>
  );
}
