import type { JSX } from 'preact';
import { nameIn } from '../client/channels.ts';
import type { Result } from '../client/http.ts';
import { me } from '../client/session.ts';
import { Person } from '../ui/data.tsx';
import { Ask, Button, Field } from '../ui/forms.tsx';
import { Listing, useMethod } from '../ui/listing.tsx';

/** The requests to join one channel, or all. */
export function Requests({ of }: { of?: string }): JSX.Element {
  const requests = useMethod('listjoinrequests', of);
  return (
    <Listing<Result<'listjoinrequests'>[number]>
      title="Join requests"
      of={requests}
      none="Nobody is waiting"
      keyOf={({ event }) => event}
      columns={{
        Person: ({ pubkey }) => <Person of={pubkey} />,
        ...(!of && { Channel: ({ channel }) => nameIn(channel) }),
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
