import type { JSX } from 'preact';
import { Kind } from '../../../../schema/kinds.ts';
import { type Channel, myRoleIn, titleOf, useChannels } from '../client/channels.ts';
import { may, refresh } from '../client/community.ts';
import { go, href, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Button, Danger } from '../ui/forms.tsx';
import { useMethod } from '../ui/listing.tsx';
import { Await, Badge, Card, Empty, Loading, Page } from '../ui/page.tsx';
import { command, Join } from './join.tsx';
import { type Known, Members, mayIn } from './members.tsx';
import { everyone, readersOf } from './readers.ts';
import { Requests } from './requests.tsx';
import { Settings } from './settings.tsx';

interface Props {
  channel: Channel;
}

function Readers({ channel }: Props): JSX.Element {
  const { id, hidden, restricted, archived, people } = channel;
  const why = may('moderate') && people.length === 0 && <a href={href(['access'], { channel: id })}>Who, and why?</a>;
  return (
    <Card title="Who can read it" actions={why}>
      <p>
        {readersOf(channel)}{' '}
        {channel.private && !hidden && `${everyone()} can see its name and purpose, and ask to join.`}{' '}
        {archived
          ? 'It is archived, so nobody can post.'
          : restricted && !channel.private && 'Only its members can post.'}
      </p>
      {channel.private && people.length === 0 && (
        <p class="muted">An admin of the community can let themselves in with a reason, which is posted here.</p>
      )}
      <div class="row">
        <Join channel={channel} />
        {myRoleIn(id) && people.length === 0 && <Leave channel={channel} />}
      </div>
    </Card>
  );
}

function Leave({ channel }: Props): JSX.Element {
  const leave = async (): Promise<void> => {
    await command(Kind.leaveGroup, channel.id);
    if (channel.private) go('#/channels');
    await refresh();
  };
  return (
    <Danger verb="Leave" what={titleOf(channel)} run={leave}>
      {channel.private ? 'You can no longer read it, until someone adds you again.' : 'You can still read it.'}
    </Danger>
  );
}

function Ending({ channel }: { channel: Known }): JSX.Element {
  const { id, name, archived } = channel;
  const typing = { noun: 'name', text: name.trim(), clean: (typed: string) => typed.replace(/^#/, '') };
  const remove = async (): Promise<void> => {
    await command(Kind.deleteGroup, id);
    go('#/channels');
    await refresh();
  };
  return (
    <Card title="Archive or delete" lead="An archived channel can be read, and brought back.">
      <div class="row">
        <Button onClick={() => command(Kind.editGroup, id, [['archived', String(!archived)]])}>
          {archived ? 'Bring it back' : 'Archive'}
        </Button>
        {mayIn(channel, 'own') && (
          <Danger verb="Delete" what={`#${name}`} typing={typing} run={remove}>
            Its messages, files, workflows and repositories are erased for good.
          </Danger>
        )}
      </div>
    </Card>
  );
}

function About({ channel }: Props): JSX.Element {
  const { id, about, archived } = channel;
  const actions = (
    <>
      {archived && <Badge tone="warn">Archived</Badge>}
      <a class="button" href={href(['channels', id])}>
        Back to the conversation
      </a>
    </>
  );
  const seesMembers = me.value && (!channel.private || myRoleIn(id) || mayIn(channel, 'moderate'));
  return (
    <Page title={titleOf(channel)} lead={about} actions={actions}>
      <Readers channel={channel} />
      {mayIn(channel, 'moderate') && <Requests of={id} />}
      {seesMembers && <Members channel={channel} />}
      {mayIn(channel, 'manage') && <Settings channel={channel} />}
      {mayIn(channel, 'manage') && <Ending channel={channel} />}
    </Page>
  );
}

function Absent(): JSX.Element {
  return (
    <Page title="Channel" layout="narrow">
      <Empty title="There is no such channel, or it is hidden from you" />
    </Page>
  );
}

/** Staff look after a hidden channel that they are not in, such as one whose owner has left. They know only its id. */
function Unseen({ id }: { id: string }): JSX.Element {
  const grants = useMethod('listgrants', { channel: id });
  if (grants.error) return <Absent />;
  if (!grants.value) return <Loading />;
  const channel = { id, name: id, people: [], private: true, archived: false };
  return (
    <Page
      title={`#${id}`}
      lead="It is hidden from you. To let yourself in takes a reason, which its members are shown."
    >
      <Members channel={channel} />
      {mayIn(channel, 'own') && <Ending channel={channel} />}
    </Page>
  );
}

/** A channel's own page. */
export function ChannelPage(): JSX.Element {
  const [id] = route.value.args;
  const page = (channels: Channel[]): JSX.Element => {
    const channel = channels.find((each) => each.id === id);
    if (channel) return <About key={id} channel={channel} />;
    return may('moderate') ? <Unseen key={id} id={id} /> : <Absent />;
  };
  return <Await for={useChannels()}>{page}</Await>;
}
