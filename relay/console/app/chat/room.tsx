import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { definitionOf } from '../../../../schema/grants.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { isTopLevel } from '../../../../schema/threads.ts';
import { type Channel, myRoleIn, titleOf } from '../client/channels.ts';
import { may, mode, refresh } from '../client/community.ts';
import { manage, Refused } from '../client/http.ts';
import { useLoad } from '../client/load.ts';
import { href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { publish } from '../client/socket.ts';
import { Ask, Button, Field, Form } from '../ui/forms.tsx';
import { Page } from '../ui/page.tsx';
import { PersonField } from '../ui/people.tsx';
import { Badge, Empty, Loading, Problem } from '../ui/states.tsx';
import { Composer } from './composer.tsx';
import { MessageView } from './message.tsx';
import { Timeline } from './timeline.ts';
import { Typing } from './typing.tsx';

/** Any number but the community's stands for a channel. */
const A_CHANNEL = 1;

async function join(id: string): Promise<void> {
  await publish({ kind: Kind.joinGroup, tags: [['h', id]] }).catch((error) => {
    if (!(error instanceof Refused && error.message.includes('pending'))) throw error;
  });
  await refresh();
}

/** What stands in the composer's place for someone who cannot post. */
function obstacleIn({ id, archived, restricted, private: secret }: Channel): ComponentChildren {
  const role = myRoleIn(id);
  if (!me.value) return <a href="#/signin">Sign in to post</a>;
  if (archived) return 'This channel is archived.';
  if (role === 'guest' || (!role && mode.value === 'curated' && !may('write'))) return 'You can only read here.';
  if (role || !(restricted || secret)) return undefined;
  return <Form submit="Ask to join" done="A moderator will decide." onSubmit={() => join(id)} />;
}

export function Room({ channel, root }: { channel: Channel; root: string | undefined }): JSX.Element {
  const { id } = channel;
  const role = myRoleIn(id);
  const timeline = useMemo(() => new Timeline(id), [id]);
  useEffect(() => timeline.follow(), [timeline, role, channel.private]);
  const round = timeline.round.value;
  const thread = useLoad(async () => !root || (round > 0 && timeline.loadThread(root)), [root, round]);
  const { messages, since, error } = timeline.view.value;

  const shown = [...(messages?.values() ?? [])].filter(({ event, root: its }) => {
    if (root) return event.id === root || its === root;
    const first = messages?.get(its ?? '')?.event.created_at;
    const whole = (time = -1): boolean => time >= (since ?? 0);
    return whole(event.created_at) && (isTopLevel(event) || !whole(first));
  });
  const obstacle = obstacleIn(channel);
  const moderates = may('moderate') || definitionOf(A_CHANNEL, role)?.capabilities.includes('moderate') === true;
  const explains = channel.private && may('manage');
  const state = (): ComponentChildren => {
    if (error && channel.private && !role)
      return <Empty title="This channel is private">Only its members read it.</Empty>;
    if (error || thread.error)
      return <Problem error={(error ?? thread.error) as Error} retry={() => location.reload()} />;
    if (shown.length > 0) return undefined;
    if (!messages || !thread.value) return <Loading />;
    return root ? <Empty title="This thread is gone" /> : <Empty title="No messages yet">Say the first thing.</Empty>;
  };
  const actions = root ? (
    <a href={href(['channels', id])}>Back to {titleOf(channel)}</a>
  ) : (
    <>
      {channel.private && <Badge>Private</Badge>}
      {moderates && (role || !channel.private || may('manage')) && channel.people.length === 0 && (
        <Ask
          button="Add someone"
          title={`Add someone to ${titleOf(channel)}`}
          submit="Add"
          onSubmit={({ key, justification }) => manage('addgrant', key, 'member', { channel: id, justification })}
        >
          <PersonField />
          {explains && (
            <Field label="Reason" name="justification" hint="If you are not a member here, the channel is shown it." />
          )}
        </Ask>
      )}
      <a class="narrow-only" href={href(['channels'], { all: '1' })}>
        All channels
      </a>
    </>
  );
  return (
    <Page title={root ? 'Thread' : titleOf(channel)} lead={!root && channel.about} actions={actions} layout="fill">
      <div class="scroller" key={root}>
        <div role="log" aria-label="Messages">
          {!root && since !== undefined && (
            <Button onClick={() => timeline.loadEarlier()}>Show earlier messages</Button>
          )}
          {shown.map((message) => (
            <MessageView
              key={message.event.id}
              message={message}
              timeline={timeline}
              thread={root ? undefined : href(['channels', id, message.root ?? message.event.id])}
              writable={!obstacle}
              moderated={moderates}
            />
          ))}
          {state()}
        </div>
      </div>
      {!error && <Typing channel={id} />}
      {obstacle ? (
        <div class="obstacle">{obstacle}</div>
      ) : (
        <Composer
          key={`to ${root}`}
          channel={id}
          label={root ? 'Reply in the thread' : `Message ${titleOf(channel)}`}
          timeline={timeline}
          root={root}
        />
      )}
    </Page>
  );
}
