import type { JSX } from 'preact';
import { COMMUNITY, definitionOf } from '../../../../schema/grants.ts';
import { nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { may, myRole, refresh } from '../../../console/app/client/community.ts';
import { manage } from '../../../console/app/client/http.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { me } from '../../../console/app/client/session.ts';
import { confirm } from '../../../console/app/ui/confirm.tsx';
import { Person, Time } from '../../../console/app/ui/data.tsx';
import { ChannelField, dateOf, RoleFields, Terms } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { End, Listing, type Managed, Reason, useMethod } from '../../../console/app/ui/listing.tsx';
import { Badge, Page, Status } from '../../../console/app/ui/page.tsx';
import { PersonField } from '../../../console/app/ui/people.tsx';
import type { ShownGrant } from '../explain.ts';
import { PenaltyFields, penalize } from './ban.tsx';

interface Part {
  grants: Managed<'listgrants'>;
}

const ROLES = ['member', 'moderator', 'admin', 'owner'].map((role) => [role, role] as const);
const isMember = (role: string): boolean => ROLES.some(([each]) => each === role);
const rolesOnOffer = (held?: string): typeof ROLES => ROLES.filter(([role], i) => i < 2 || may('own') || role === held);
const keyOf = ({ row }: ShownGrant): number => row;
const who = ({ subject }: ShownGrant): JSX.Element => <Person of={subject} />;
const until = (grant: ShownGrant): JSX.Element => <End at={grant.until} />;

function grant({ grants }: Part, { key, role, channel, since, until, justification }: Values): Promise<unknown> {
  const terms = { channel: channel || undefined, since: dateOf(since), until: dateOf(until), justification };
  return grants.change('addgrant', key, role, terms);
}

/** A grant replaces the one before it, so adding someone who is there already could demote them. */
async function add(part: Part, values: Values): Promise<unknown> {
  const rows = await manage('listgrants', { key: values.key });
  const there = rows.find(({ channel, role }) =>
    values.channel ? channel === values.channel : !channel && isMember(role),
  );
  if (there) throw new Error(`${nameOf(values.key)} is ${there.role} there already. Use Change or Remove for that.`);
  return grant(part, values);
}

function Remove({ grants, of: { subject, channel } }: Part & { of: ShownGrant }): JSX.Element | null {
  const remove = async ({ justification }: Values): Promise<void> => {
    await grants.change('revokegrant', subject, { channel: channel ?? undefined, justification });
    if (subject === me.peek()) await refresh();
  };
  if (!may('manage')) return null;
  return (
    <Danger verb="Remove" what={nameOf(subject)} submit="Remove now" run={remove}>
      <p>They lose {channel ? 'this channel' : 'their role and their channels'} at once, on open connections too.</p>
      <Field label="Reason" name="justification" />
    </Danger>
  );
}

function Members({ grants }: Part): JSX.Element {
  const setRole = async (key: string, values: Values): Promise<void> => {
    if (key === me.peek() && values.role !== myRole.peek())
      await confirm(
        `Become ${values.role}?`,
        'You cannot undo that yourself. Below admin, your invites stop working, and so does a staff sign-in that you set up.',
        'Step down',
      );
    await grant({ grants }, { ...values, key });
    if (key === me.peek()) await refresh();
  };
  const adding = may('manage') && (
    <Ask button="Add a member" submit="Add" onSubmit={(values) => add({ grants }, values)}>
      <PersonField hint="Someone who has never been here needs an invite, or gives you their key." />
      <Field label="Role" name="role" options={rolesOnOffer()} />
      <Terms />
    </Ask>
  );
  return (
    <Listing
      title="Members"
      actions={adding}
      of={grants}
      only={({ channel, role }) => !channel && isMember(role)}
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
                <RoleFields of={{ ...row, channel: undefined }} options={rolesOnOffer(row.role)} />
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
  const adding = may('manage') && (
    <Ask button="Add a guest" submit="Add" onSubmit={(values) => add({ grants }, values)}>
      <PersonField />
      <ChannelField channels={channels} />
      <Field
        label="They can"
        name="role"
        options={[
          ['member', 'read and post'],
          ['guest', 'only read'],
        ]}
      />
      <Terms start />
    </Ask>
  );
  return (
    <Listing
      title="Guests"
      lead="People who are in some channels without being members."
      actions={adding}
      of={grants}
      only={({ subject, channel, role }) => !insiders.has(subject) && (!!channel || role === 'guest')}
      none="No guests"
      keyOf={keyOf}
      columns={{
        Person: who,
        In: ({ channel, role }) => (channel ? `${nameIn(channel)}, as ${role}` : 'The community'),
        From: ({ since }) => <Time at={since} />,
        Until: until,
        Actions: (row) => <Remove grants={grants} of={row} />,
      }}
    />
  );
}

function Bans({ grants }: Part): JSX.Element {
  const ban = (values: Values): Promise<void> => penalize(values.key, values).then(grants.reload);
  const adding = (
    <Ask button="Ban or time out" submit="Do it" tone="danger" onSubmit={ban}>
      <PersonField />
      <PenaltyFields label="What happens" />
    </Ask>
  );
  return (
    <Listing
      title="Bans and timeouts"
      actions={adding}
      of={grants}
      only={({ role }) => role === 'banned' || role === 'timed-out'}
      none="Nobody is banned"
      keyOf={keyOf}
      columns={{
        Person: who,
        State: ({ role }) => <Status of={role} />,
        Reason: ({ justification }) => <Reason text={justification} />,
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
      <Bans grants={grants} />
    </Page>
  );
}
