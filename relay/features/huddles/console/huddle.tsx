import { type JSX, render } from 'preact';
import { tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { nameIn } from '../../../console/app/client/channels.ts';
import { publish } from '../../../console/app/client/http.ts';
import { useEvents } from '../../../console/app/client/load.ts';
import { href, route } from '../../../console/app/client/router.ts';
import { Person, Table } from '../../../console/app/ui/data.tsx';
import { Button, Form } from '../../../console/app/ui/forms.tsx';
import { Badge, Card, Notice, Page, Problem } from '../../../console/app/ui/page.tsx';
import { type Call, call, failure, join } from './call.ts';

const RECENT_NOTICES = 200;

function Controls({ of }: { of: Call }): JSX.Element {
  const toggle = (): void => {
    of.muted.value = !of.muted.peek();
  };
  return (
    <>
      {!of.listensOnly.value && <Button onClick={toggle}>{of.muted.value ? 'Unmute' : 'Mute'}</Button>}
      <Button tone="danger" onClick={() => of.leave()}>
        Leave
      </Button>
    </>
  );
}

/** On every other page, so that nobody forgets an open microphone. */
function Bar(): JSX.Element | null {
  const { page, args } = route.value;
  const { value: current } = call;
  if (!current || (page === 'huddle' && args[0] === current.channel)) return null;
  return (
    <aside class="huddle-bar row" aria-label="Your huddle">
      <a href={href(['huddle', current.channel])}>In a huddle</a>
      <Controls of={current} />
    </aside>
  );
}

render(<Bar />, document.body.appendChild(document.createElement('div')));

function Inside({ of }: { of: Call }): JSX.Element {
  const { channel, peers, speaking, listensOnly } = of;
  const tell = (): Promise<unknown> =>
    publish({
      kind: Kind.message,
      tags: [['h', channel]],
      content: `Join me in a huddle: ${location.origin}/${href(['huddle', channel])}`,
    });
  return (
    <Card title="You are in the huddle" actions={<Controls of={of} />}>
      {listensOnly.value && <Notice tone="warn">The browser gave no microphone, so you can only listen.</Notice>}
      <Table
        rows={peers.value}
        keyOf={({ peer_index }) => peer_index}
        none="Connecting…"
        columns={{
          Person: ({ pubkey }) => <Person of={pubkey} />,
          Sound: ({ peer_index }) =>
            speaking.value.includes(peer_index) ? <Badge tone="good">speaking</Badge> : <Badge>quiet</Badge>,
        }}
      />
      <Form submit="Tell the channel" tone="plain" done="Posted." onSubmit={tell} />
    </Card>
  );
}

function Outside({ channel }: { channel: string }): JSX.Element {
  const notices = useEvents([{ kinds: [Kind.huddleJoined, Kind.huddleLeft], '#h': [channel], limit: RECENT_NOTICES }]);
  // Someone may be in it on two devices, so arrivals are counted against departures.
  const seats = new Map<string, number>();
  for (const notice of notices.value?.toSorted((a, b) => a.created_at - b.created_at || a.kind - b.kind) ?? []) {
    const key = tagValue(notice, 'p') as string;
    seats.set(key, Math.max(0, (seats.get(key) ?? 0) + (notice.kind === Kind.huddleJoined ? 1 : -1)));
  }
  const joining = (
    <Button tone="primary" onClick={() => join(channel)}>
      Join with sound
    </Button>
  );
  return (
    <Card title="Who is in it" actions={joining}>
      {failure.value?.channel === channel && <Problem error={failure.value.error} />}
      <Table
        rows={[...seats].flatMap(([key, count]) => (count > 0 ? key : []))}
        keyOf={String}
        none="Nobody yet"
        columns={{ Person: (key) => <Person of={key} /> }}
      />
    </Card>
  );
}

export function Huddle(): JSX.Element {
  const [channel = ''] = route.value.args;
  const back = (
    <a class="button" href={href(['channels', channel])}>
      Back to the conversation
    </a>
  );
  return (
    <Page
      title={`Huddle in ${nameIn(channel)}`}
      lead="For whoever can read and post there. The relay stores no sound."
      actions={back}
      layout="narrow"
    >
      {call.value?.channel === channel ? <Inside of={call.value} /> : <Outside channel={channel} />}
    </Page>
  );
}
