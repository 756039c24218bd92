import type { JSX } from 'preact';
import { COMMUNITY, definitionOf } from '../../../../schema/grants.ts';
import { nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { may, refresh } from '../../../console/app/client/community.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { me } from '../../../console/app/client/session.ts';
import { Person, Time } from '../../../console/app/ui/data.tsx';
import { ChannelField, dateOf, fieldDate, KeyField, kindsOf } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { End, Listing, type Managed, useMethod } from '../../../console/app/ui/listing.tsx';
import { Page } from '../../../console/app/ui/page.tsx';
import { Badge, Status } from '../../../console/app/ui/states.tsx';
import type { ShownGrant } from '../explain.ts';

interface Part {
  grants: Managed<'listgrants'>;
}

const ROLES = ['member', 'moderator', 'admin', 'owner'].map((role) => [role, role] as const);
const keyOf = ({ row }: ShownGrant): number => row;
const who = ({ subject }: ShownGrant): JSX.Element => <Person of={subject} />;
const until = (grant: ShownGrant): JSX.Element => <End at={grant.until} />;

function Terms({ end }: { end?: string | null }): JSX.Element {
  return (
    <>
      <Field
        label="Until"
        name="until"
        type="datetime-local"
        initial={fieldDate(end)?.slice(0, 16)}
        hint="Empty for no end."
      />
      <Field label="Reason" name="justification" />
    </>
  );
}

function grant({ grants }: Part, { key, role, channel, until, justification }: Values): Promise<unknown> {
  return grants.change('addgrant', key, role, { channel: channel || undefined, until: dateOf(until), justification });
}

function Remove({ grants, of: { subject, channel } }: Part & { of: ShownGrant }): JSX.Element | null {
  const remove = async ({ justification }: Values): Promise<void> => {
    await grants.change('revokegrant', subject, { channel: channel ?? undefined, justification });
    if (subject === me.peek()) await refresh();
  };
  if (!may('manage')) return null;
  return (
    <Ask button="Remove" title={`Remove ${nameOf(subject)}?`} submit="Remove now" tone="danger" onSubmit={remove}>
      <p>They lose {channel ? 'this channel' : 'their role and their channels'} at once, on open connections too.</p>
      <Field label="Reason" name="justification" />
    </Ask>
  );
}

function Members({ grants }: Part): JSX.Element {
  const setRole = async (key: string, values: Values): Promise<void> => {
    await grant({ grants }, { ...values, key });
    if (key === me.peek()) await refresh();
  };
  const add = may('manage') && (
    <Ask button="Add a member" title="Add a member" submit="Add" onSubmit={(values) => grant({ grants }, values)}>
      <KeyField />
      <Field label="Role" name="role" options={ROLES} />
      <Terms />
    </Ask>
  );
  return (
    <Listing
      title="Members"
      actions={add}
      of={grants}
      only={({ channel, role }) => !channel && ROLES.some(([each]) => each === role)}
      none="No members yet"
      keyOf={keyOf}
      columns={{
        Person: who,
        Role: ({ role }) => <Badge>{role}</Badge>,
        Since: ({ since }) => <Time at={since} />,
        Until: until,
        Actions: (row) => (
          <>
            {may('manage') && (
              <Ask
                button="Change"
                title={`The role of ${nameOf(row.subject)}`}
                submit="Save"
                onSubmit={(values) => setRole(row.subject, values)}
              >
                <Field label="Role" name="role" options={ROLES} initial={row.role} />
                <Terms end={row.until} />
              </Ask>
            )}
            <Remove grants={grants} of={row} />
          </>
        ),
      }}
    />
  );
}

function Guests({ grants }: Part): JSX.Element {
  const channels = useChannels().value;
  const placed = grants.value?.filter(
    ({ channel, role }) => !channel && definitionOf(COMMUNITY, role) && role !== 'guest',
  );
  const insiders = new Set(placed?.map(({ subject }) => subject));
  const add = may('manage') && (
    <Ask button="Add a guest" title="Add a guest" submit="Add" onSubmit={(values) => grant({ grants }, values)}>
      <KeyField />
      <ChannelField channels={channels} />
      <Field
        label="They can"
        name="role"
        options={[
          ['member', 'read and post'],
          ['guest', 'only read'],
        ]}
      />
      <Terms />
    </Ask>
  );
  return (
    <Listing
      title="Guests"
      lead="People who are in some channels without being members."
      actions={add}
      of={grants}
      only={({ subject, channel, role }) => !insiders.has(subject) && (!!channel || role === 'guest')}
      none="No guests"
      keyOf={keyOf}
      columns={{
        Person: who,
        In: ({ channel, role }) => (channel ? `${nameIn(channels, channel)}, as ${role}` : 'The community'),
        Until: until,
        Actions: (row) => <Remove grants={grants} of={row} />,
      }}
    />
  );
}

function Apps({ grants }: Part): JSX.Element {
  const install = ({ key, reads, writes, until, justification }: Values): Promise<unknown> => {
    const interest = reads ? { kinds: kindsOf(reads) } : {};
    return grants.change('installapp', key, { interest, kinds: kindsOf(writes), until: dateOf(until), justification });
  };
  const add = may('manage') && (
    <Ask button="Install an app" title="Install an app" submit="Install" onSubmit={install}>
      <KeyField label="The app's public key" />
      <Field label="Kinds that it follows" name="reads" placeholder="9, 7" hint="Empty for all that it may read." />
      <Field label="Kinds that it writes" name="writes" placeholder="9" hint="Empty for none." />
      <Terms />
    </Ask>
  );
  return (
    <Listing
      title="Apps and agents"
      actions={add}
      of={grants}
      only={({ role }) => role === 'app' || role === 'agent'}
      none="No apps or agents"
      keyOf={keyOf}
      columns={{
        Program: who,
        Follows: ({ interest, owner }) =>
          owner ? `Agent of ${nameOf(owner)}` : (interest?.kinds?.join(', ') ?? 'Every kind'),
        Writes: ({ kinds }) => kinds?.join(', ') || 'Nothing',
        Until: until,
        Actions: (row) => <Remove grants={grants} of={row} />,
      }}
    />
  );
}

function Bans({ grants }: Part): JSX.Element {
  const ban = ({ key, reason }: Values): Promise<unknown> => grants.change('banpubkey', key, reason);
  const add = (
    <Ask button="Ban a key" title="Ban a key" submit="Ban" tone="danger" onSubmit={ban}>
      <KeyField />
      <Field label="Reason" name="reason" />
    </Ask>
  );
  return (
    <Listing
      title="Bans and timeouts"
      actions={add}
      of={grants}
      only={({ role }) => role === 'banned' || role === 'timed-out'}
      none="Nobody is banned"
      keyOf={keyOf}
      columns={{
        Person: who,
        State: ({ role }) => <Status of={role} />,
        Reason: ({ justification }) => justification,
        Until: until,
        Actions: ({ role, subject }) => (
          <Button onClick={() => grants.change(role === 'banned' ? 'unbanpubkey' : 'untimeoutpubkey', subject)}>
            Lift
          </Button>
        ),
      }}
    />
  );
}

export function People(): JSX.Element {
  const grants = useMethod('listgrants');
  const invite = may('manage') && (
    <a class="button primary" href="#/invites">
      Invite people
    </a>
  );
  return (
    <Page title="People" lead="Everyone who has a place here, now or from a later date." actions={invite}>
      <Members grants={grants} />
      <Guests grants={grants} />
      <Apps grants={grants} />
      <Bans grants={grants} />
    </Page>
  );
}
