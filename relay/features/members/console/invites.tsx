import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { Copy, Person, Qr } from '../../../console/app/ui/data.tsx';
import { ChannelField, dateOf } from '../../../console/app/ui/fields.tsx';
import { Button, Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { End, Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Badge, Card, Empty, Page } from '../../../console/app/ui/page.tsx';

const CLASSES = [
  ['member', 'a member'],
  ['guest', 'a guest who reads and posts'],
  ['reader', 'a guest who only reads'],
] as const;
const LIVES = [
  ['259200', '3 days'],
  ['3600', '1 hour'],
  ['86400', '1 day'],
  ['2592000', '30 days'],
] as const;

export function Invites(): JSX.Element {
  const invites = useMethod('listinvites');
  const channels = useChannels().value;
  const [made, setMade] = useState<{ id: string; code: string }>();
  const create = async (values: Values): Promise<void> => {
    if (values.class !== 'member' && !values.channel) throw new Error('Choose the channel that the guest is to see.');
    setMade(
      await invites.change('createinvite', {
        class: values.class === 'member' ? 'member' : 'guest',
        read_only: values.class === 'reader',
        channels: values.channel ? [values.channel] : [],
        ttl_secs: Number(values.life),
        max_uses: values.uses ? Number(values.uses) : null,
        until: dateOf(values.until),
      }),
    );
  };
  const revoke = async (id: string): Promise<void> => {
    await invites.change('revokeinvite', id);
    if (id === made?.id) setMade(undefined);
  };
  const link = made && `${location.origin}/#/invite/${made.code}`;
  return (
    <Page title="Invites" lead="Whoever opens an invite's link can join with their own key.">
      <div class="columns">
        <Card title="New invite">
          <Form submit="Create an invite" onSubmit={create}>
            <div class="fields">
              <Field label="They join as" name="class" options={CLASSES} />
              <ChannelField channels={channels} none="None" />
              <Field label="The link works for" name="life" options={LIVES} />
              <Field label="Uses" name="uses" type="number" initial="1" min={1} placeholder="No limit" />
            </div>
            <Field label="Their access ends" name="until" type="datetime-local" hint="Empty for no end." />
          </Form>
        </Card>
        <Card title="The link" lead="It is shown once. The relay keeps only its hash.">
          {link ? (
            <>
              <Copy label="Invite link" text={link} />
              <Qr text={link} />
            </>
          ) : (
            <Empty title="Create an invite to get one" />
          )}
        </Card>
      </div>
      <Listing
        title="Open invites"
        of={invites}
        none="No open invites"
        columns={{
          By: ({ creator }) => <Person of={creator} />,
          For: (invite) =>
            [invite.read_only ? 'guest who only reads' : invite.class, ...invite.channels.map((id) => nameIn(id ?? ''))]
              .filter(Boolean)
              .join(', '),
          State: ({ in_force }) =>
            in_force ? <Badge tone="good">works</Badge> : <Badge tone="warn">stopped: its maker lost the role</Badge>,
          'Uses left': ({ uses_remaining }) => uses_remaining ?? 'No limit',
          Expires: ({ expires_at }) => <End at={expires_at} />,
          Actions: ({ id }) => <Button onClick={() => revoke(id)}>Revoke</Button>,
        }}
      />
    </Page>
  );
}
