import type { JSX } from 'preact';
import type { ShownName } from '../../../features/hosting/shown.ts';
import { may } from '../client/community.ts';
import { manage } from '../client/http.ts';
import { useLoad } from '../client/load.ts';
import { Copy, Person, Table } from '../ui/data.tsx';
import { Ask, Button, Field, Form } from '../ui/forms.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Await, Badge, Empty } from '../ui/states.tsx';

export function Names(): JSX.Element {
  const names = useLoad(() =>
    Promise.all([manage<string | null>('myname'), may('moderate') ? manage<ShownName[]>('listnames') : undefined]),
  );
  const change = (method: string, ...params: string[]): Promise<void> => manage(method, ...params).then(names.reload);
  const give = (
    <Ask
      button="Give a name"
      title="Give a member a name"
      submit="Give it"
      onSubmit={({ name, key }) => change('setname', name, key)}
    >
      <Field label="Name" name="name" required />
      <Field label="Public key" name="key" placeholder="npub1…" required />
    </Ask>
  );
  return (
    <Page title="Names" lead={`Members can be found in any Nostr client as NAME@${location.hostname} (NIP-05).`}>
      <Await for={names}>
        {([mine, all]) => (
          <>
            <Card
              title="Yours"
              lead="Anyone who knows the name can look up your key. Add it to your profile in your usual client."
            >
              {mine && <Copy label="Your address" text={`${mine}@${location.hostname}`} />}
              <Form
                submit={mine ? 'Change the name' : 'Take the name'}
                onSubmit={({ name }) => change('setname', name)}
                beside={mine && <Button onClick={() => change('removename', mine)}>Give it up</Button>}
              >
                <Field label="Your name" name="name" hint="Letters, digits, dots, hyphens and underscores." required />
              </Form>
            </Card>
            {all && (
              <Card title="All names" actions={may('manage') && give}>
                <Table
                  rows={all}
                  keyOf={({ name }) => name}
                  empty={<Empty title="Nobody has taken a name yet." />}
                  columns={{
                    Name: ({ name, inForce }) => (
                      <>
                        {name} {!inForce && <Badge>No longer a member</Badge>}
                      </>
                    ),
                    Key: ({ pubkey }) => <Person of={pubkey} />,
                    Actions: ({ name }) =>
                      may('manage') && <Button onClick={() => change('removename', name)}>Free</Button>,
                  }}
                />
              </Card>
            )}
          </>
        )}
      </Await>
    </Page>
  );
}
