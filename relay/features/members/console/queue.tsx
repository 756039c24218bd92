import type { JSX } from 'preact';
import type { NostrEvent } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { type Loaded, useLoad } from '../../../console/app/client/load.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { me } from '../../../console/app/client/session.ts';
import { publish, query } from '../../../console/app/client/socket.ts';
import { Person } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Field } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Page } from '../../../console/app/ui/page.tsx';
import type { Report } from '../reports.ts';

function Requests(): JSX.Element {
  const requests = useMethod('listjoinrequests');
  const channels = useChannels().value;
  return (
    <Listing
      title="Join requests"
      of={requests}
      none="Nobody is waiting"
      keyOf={({ event }) => event}
      columns={{
        Person: ({ pubkey }) => <Person of={pubkey} />,
        Channel: ({ channel }) => nameIn(channels, channel),
        Actions: ({ channel, pubkey }) => (
          <>
            {pubkey === me.value ? (
              <Ask
                button="Approve"
                title="Let yourself in?"
                submit="Approve"
                onSubmit={({ reason }) => requests.change('approvejoinrequest', channel, pubkey, reason)}
              >
                <Field label="Reason" name="reason" hint="A private channel's members are shown it." />
              </Ask>
            ) : (
              <Button tone="primary" onClick={() => requests.change('approvejoinrequest', channel, pubkey)}>
                Approve
              </Button>
            )}
            <Button onClick={() => requests.change('denyjoinrequest', channel, pubkey)}>Deny</Button>
          </>
        ),
      }}
    />
  );
}

/** The reporter chooses the `p` tag, so a message's author is taken only from the message. */
function targetIn(
  { id, pubkey, blobs }: Report,
  events: Loaded<NostrEvent[]>,
): { author?: string; shown: JSX.Element } {
  if (blobs) return { shown: <code>File {id.slice(0, 16)}…</code> };
  if (id === pubkey) return { author: id, shown: <Person of={id} /> };
  const event = events.value?.find((each) => each.id === id);
  const absent =
    events.error?.message ?? (events.value ? 'An event that is gone, or that you may not read' : 'Loading…');
  if (!event) return { shown: <span class="muted">{absent}</span> };
  const shown = (
    <>
      <Person of={event.pubkey} />
      <blockquote dir="auto">{event.content.slice(0, 500)}</blockquote>
    </>
  );
  return { author: event.pubkey, shown };
}

function Reports(): JSX.Element {
  const reports = useMethod('listeventsneedingmoderation');
  const ids = reports.value?.map(({ id }) => id) ?? [];
  const events = useLoad(async () => (ids.length > 0 ? (await query({ ids, limit: ids.length })).events : []), ids);
  const dismiss = async ({ report }: Report): Promise<void> => {
    await publish({ kind: Kind.resolveReport, tags: [['report', report]] });
    reports.reload();
  };
  const actions = (report: Report): JSX.Element => {
    const { author } = targetIn(report, events);
    const ban = (
      button: string,
      title: string,
      method: 'banblob' | 'banevent' | 'banpubkey',
      what: string,
    ): JSX.Element => (
      <Ask
        button={button}
        title={title}
        submit={button}
        tone="danger"
        onSubmit={({ reason }) => reports.change(method, what, reason)}
      >
        <Field label="Reason" name="reason" initial={report.reason.slice(0, 1000)} />
      </Ask>
    );
    return (
      <>
        <Button onClick={() => dismiss(report)}>Dismiss</Button>
        {report.id !== report.pubkey &&
          ban('Erase', 'Erase it for good?', report.blobs ? 'banblob' : 'banevent', report.id)}
        {author && ban('Ban', `Ban ${nameOf(author)}?`, 'banpubkey', author)}
      </>
    );
  };
  return (
    <Listing
      title="Reports"
      of={reports}
      none="No open reports"
      keyOf={({ report }) => report}
      columns={{
        Reported: (report) => targetIn(report, events).shown,
        Reason: ({ reason }) => reason.slice(0, 500),
        By: ({ reporter }) => <Person of={reporter} />,
        Actions: actions,
      }}
    />
  );
}

export function Queue(): JSX.Element {
  return (
    <Page title="Moderation" lead="What waits for a decision, oldest first.">
      <Requests />
      <Reports />
    </Page>
  );
}
