import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { definitionOf } from '../../../../schema/grants.ts';
import { asError } from '../../../client/refused.ts';
import { Join } from '../channel/join.tsx';
import { readersOf } from '../channel/readers.ts';
import { type Channel, myRoleIn, othersIn, titleOf } from '../client/channels.ts';
import { may, mode, myRole, standing } from '../client/community.ts';
import { go, href, redirect, route } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Loading, Notice, Page } from '../ui/page.tsx';
import { until } from '../visitor/standing.tsx';
import { hasKeyboard } from './composer.tsx';
import { Tool } from './icons.tsx';
import { MenuButton } from './navigation.tsx';
import { Pane } from './pane.tsx';
import { Pins, usePins } from './pins.tsx';
import { closeDirect } from './state/direct.ts';
import { type Located, locate } from './state/messages.ts';
import { online } from './state/presence.ts';
import { usePeers } from './state/shared.ts';
import { feed } from './state/unread.ts';

/** Any number but the community's stands for a channel. */
const A_CHANNEL = 1;

interface Targets {
  readonly inChannel?: Located | null;
  readonly inThread?: Located;
  readonly problem?: string;
}

/** What stands in the composer's place for someone who cannot post. */
function obstacleIn(channel: Channel): ComponentChildren {
  const role = myRoleIn(channel.id);
  const timeout = standing.value?.timeout;
  if (!me.value) return <a href="#/signin">Sign in to post</a>;
  if (channel.archived) return 'This channel is archived.';
  if (timeout) return <span>You are timed out{until(timeout.until)}.</span>;
  if (role === 'guest' || (!role && mode.value === 'curated' && !may('write'))) return 'You can only read here.';
  return role || !(channel.restricted || channel.private) ? undefined : <Join channel={channel} />;
}

async function targetsOf(channel: string, id: string): Promise<Targets> {
  const found = await locate(channel, id);
  if (!found?.root) return { inChannel: found };
  return { inChannel: await locate(channel, found.root), inThread: found };
}

/** Where the address leads: to the message in `at`, or on arrival, to the open thread's. Undefined until that is first known. */
function useTargets(channel: string, root: string | undefined, access: string): Targets | undefined {
  const at = route.value.query.get('at');
  const [targets, setTargets] = useState<Targets | undefined>(at || root ? undefined : {});
  const arrived = useRef(false);
  useEffect(() => {
    const id = at ?? (arrived.current ? undefined : root);
    let wanted = true;
    const found = (next: Targets): void => {
      if (!wanted) return;
      arrived.current = true;
      const missing = at && !next.inChannel && !next.inThread;
      setTargets(missing ? { problem: 'That message is gone, or not there for you to read.', ...next } : next);
      if (next.inThread && next.inThread.root !== root)
        redirect(href(['channels', channel, next.inThread.root ?? ''], { at: id }));
    };
    if (id) targetsOf(channel, id).then(found, (error) => found({ problem: asError(error).message }));
    else found({});
    return () => (wanted = false);
  }, [route.value, access]);
  return targets;
}

function leadOf(channel: Channel): string {
  const [other, ...more] = othersIn(channel);
  if (channel.direct && more.length === 0 && online.value.has(other)) return `Online · ${readersOf(channel)}`;
  return channel.about ? `${readersOf(channel).replace(/\.$/, '')} · ${channel.about}` : readersOf(channel);
}

export function Room({ channel, root }: { channel: Channel; root: string | undefined }): JSX.Element {
  const { id } = channel;
  const role = myRoleIn(id);
  const access = `${role} ${myRole.value} ${channel.private}`;
  const targets = useTargets(id, root, access);
  const pins = usePins(id, access);
  const obstacle = obstacleIn(channel);
  const peers = usePeers(channel);
  const lead = peers.length > 0 ? `Shared with ${peers.join(', ')} · ${leadOf(channel)}` : leadOf(channel);
  const moderates =
    (may('moderate') && !channel.direct) || !!definitionOf(A_CHANNEL, role)?.capabilities.includes('moderate');
  const rights = useMemo(() => ({ channel: id, writes: !obstacle, moderates }), [!obstacle, moderates]);
  const shared = { channel, rights, pins, access, obstacle };
  const closeThread = (): void => go(href(['channels', id]));
  const wasOpen = useRef(root);
  useEffect(() => {
    if (wasOpen.current && !root && hasKeyboard()) document.querySelector<HTMLElement>('.composer textarea')?.focus();
    wasOpen.current = root;
  }, [root]);
  const actions = (
    <>
      <MenuButton />
      {!channel.direct && <Pins channel={id} ids={pins} />}
      {!obstacle && <Tool icon="huddle" label="Huddle" to={href(['huddle', id])} />}
      {channel.direct ? (
        <Tool
          icon="close"
          label="Put this conversation away"
          onClick={() => closeDirect(id).finally(() => go('#/inbox'))}
        />
      ) : (
        <Tool icon="details" label="Members and settings" to={href(['channel', id])} />
      )}
    </>
  );
  // The "new" line needs the feed, and a link its message.
  const ready = targets && (!me.value || feed.value !== undefined);
  return (
    <div class={`room ${root ? 'threaded' : ''}`}>
      <Page title={titleOf(channel)} lead={lead} actions={actions} layout="fill">
        {targets?.problem && <Notice tone="warn">{targets.problem}</Notice>}
        {ready ? <Pane {...shared} target={targets.inChannel} /> : <Loading />}
      </Page>
      {root && (
        <section class="thread" aria-label="Thread">
          <h1 class="unseen">A thread in {titleOf(channel)}</h1>
          <header class="heading">
            <div>
              <h2>Thread</h2>
              <p>{titleOf(channel)}</p>
            </div>
            <Tool icon="close" label={`Back to ${titleOf(channel)}`} to={href(['channels', id])} />
          </header>
          {ready && (
            <Pane
              key={root}
              {...shared}
              root={root}
              target={targets.inThread?.root === root ? targets.inThread : undefined}
              onEscape={closeThread}
            />
          )}
        </section>
      )}
    </div>
  );
}
