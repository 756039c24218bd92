import type { JSX } from 'preact';
import { type Capability, CHANNEL_ROLES, type ChannelRole, COMMUNITY, rankOfRole } from '../../../../schema/grants.ts';
import { type Channel, myRoleIn } from '../client/channels.ts';
import { may, myRole } from '../client/community.ts';
import { manage } from '../client/http.ts';
import { nameOf } from '../client/profiles.ts';
import { me } from '../client/session.ts';
import { Person } from '../ui/data.tsx';
import { dateOf, RoleFields, Terms } from '../ui/fields.tsx';
import { Ask, Danger, Field, type Values } from '../ui/forms.tsx';
import { End, Listing, useCurrent } from '../ui/listing.tsx';
import { Badge } from '../ui/page.tsx';
import { PersonField } from '../ui/people.tsx';

/** As much of a channel as staff know of one that is hidden from them. */
export type Known = Pick<Channel, 'id' | 'name' | 'people' | 'private' | 'archived'>;

interface Member {
  readonly pubkey: string;
  readonly role: string;
  /** Only moderators are told. */
  readonly until?: string | null;
}

const OFFERED: ChannelRole[] = ['member', 'guest', 'moderator', 'admin', 'owner'];
const rankOf = (role: string | undefined): number => CHANNEL_ROLES[role as ChannelRole]?.rank ?? 0;

/** The community's staff look after every channel but a direct one, and its admins count as owners. */
export function mayIn({ id, people }: Known, capability: Capability): boolean {
  if (people.length > 0) return false;
  const own: readonly Capability[] = CHANNEL_ROLES[myRoleIn(id) as ChannelRole]?.capabilities ?? [];
  return own.includes(capability) || may(capability === 'own' ? 'manage' : capability);
}

function rolesIn(channel: Known, held?: string): [string, string][] {
  const highest = mayIn(channel, 'own') ? 'owner' : mayIn(channel, 'manage') ? 'admin' : 'member';
  const roles = [
    ...OFFERED.filter((role) => rankOf(role) <= rankOf(highest)),
    ...(held === 'bot' ? (['bot'] as const) : []),
  ];
  return roles.map((role) => [role, `${role}: ${CHANNEL_ROLES[role].description}`]);
}

async function listMembers(id: string, moderates: boolean): Promise<Member[]> {
  const members: Member[] = moderates
    ? (await manage('listgrants', { channel: id })).flatMap(({ subject, role, until, inForce }) =>
        inForce ? { pubkey: subject, role, until } : [],
      )
    : await manage('listmembers', id);
  return members.sort((a, b) => rankOf(b.role) - rankOf(a.role));
}

export function Members({ channel }: { channel: Known }): JSX.Element {
  const { id } = channel;
  const moderates = mayIn(channel, 'moderate');
  const members = useCurrent(() => listMembers(id, moderates), [id, moderates]);
  const grant = (key: string, { role, until, justification }: Values): Promise<void> =>
    manage('addgrant', key, role, { channel: id, until: dateOf(until), justification }).then(members.reload);
  const add = (values: Values): Promise<void> => {
    const there = members.value?.find(({ pubkey }) => pubkey === values.key);
    if (there) throw new Error(`${nameOf(there.pubkey)} is here already, as ${there.role}.`);
    return grant(values.key, values);
  };
  const remove = (key: string, { justification }: Values): Promise<void> =>
    manage('revokegrant', key, { channel: id, justification }).then(members.reload);
  const myRank = Math.max(rankOf(myRoleIn(id)), may('moderate') ? rankOfRole(COMMUNITY, myRole.value) : 0);
  const actions = ({ pubkey, role, until }: Member): JSX.Element | false =>
    pubkey !== me.value &&
    (mayIn(channel, 'own') || myRank > rankOf(role)) && (
      <>
        <Ask
          button="Change"
          title={`The role of ${nameOf(pubkey)}`}
          submit="Save"
          onSubmit={(values) => grant(pubkey, values)}
        >
          <RoleFields of={{ subject: pubkey, channel: id, role, until }} options={rolesIn(channel, role)} />
        </Ask>
        <Danger
          verb="Remove"
          what={`${nameOf(pubkey)} from #${channel.name}`}
          submit="Remove now"
          run={(values) => remove(pubkey, values)}
        >
          <p>
            {channel.private
              ? 'They can no longer read it, from this moment.'
              : 'It is public, so they can still read it.'}
          </p>
          <Field label="Reason" name="justification" />
        </Danger>
      </>
    );
  const adding = moderates && (
    <Ask button="Add someone" title={`Add someone to #${channel.name}`} submit="Add" onSubmit={add} prominent>
      <PersonField hint="They can read its whole history." />
      <Field label="Role" name="role" options={rolesIn(channel)} />
      <Terms />
    </Ask>
  );
  return (
    <Listing<Member>
      title="Members"
      actions={adding}
      of={members}
      none="It has no members"
      keyOf={({ pubkey }) => pubkey}
      columns={{
        Person: ({ pubkey }) => <Person of={pubkey} />,
        Role: ({ role }) => <Badge>{role}</Badge>,
        ...(moderates && { Until: ({ until }) => <End at={until ?? null} />, Actions: actions }),
      }}
    />
  );
}
