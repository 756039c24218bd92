import type { JSX } from 'preact';
import { may } from '../../../console/app/client/community.ts';
import { manage, type Params } from '../../../console/app/client/http.ts';
import { confirm } from '../../../console/app/ui/confirm.tsx';
import { Copy, Person } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Field, Form } from '../../../console/app/ui/forms.tsx';
import { Listing, useCurrent } from '../../../console/app/ui/listing.tsx';
import { Await, Badge, Card, Page } from '../../../console/app/ui/page.tsx';
import { PersonField } from '../../../console/app/ui/people.tsx';

export function Names(): JSX.Element {
  const names = useCurrent(() => Promise.all([manage('myname'), may('moderate') ? manage('listnames') : undefined]));
  const change = (method: 'setname' | 'removename', ...params: Params<typeof method>): Promise<void> =>
    manage(method, ...params).then(names.reload);
  const free = async (name: string): Promise<void> => {
    await confirm(
      `Free the name ${name}?`,
      `${name}@${location.hostname} stops working, and any member can then take it.`,
      'Free it',
    );
    await change('removename', name);
  };
  const give = (
    <Ask
      button="Give a name"
      title="Give a member a name"
      submit="Give it"
      onSubmit={({ name, key }) => change('setname', name, key)}
    >
      <Field label="Name" name="name" required />
      <PersonField />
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
                beside={mine && <Button onClick={() => free(mine)}>Give it up</Button>}
              >
                <Field label="Your name" name="name" hint="Letters, digits, dots, hyphens and underscores." required />
              </Form>
            </Card>
            {all && (
              <Listing
                title="All names"
                actions={may('manage') && give}
                of={{ value: all, reload: names.reload }}
                keyOf={({ name }) => name}
                none="Nobody has taken a name yet."
                columns={{
                  Name: ({ name, inForce }) => (
                    <>
                      {name} {!inForce && <Badge>No longer a member</Badge>}
                    </>
                  ),
                  Key: ({ pubkey }) => <Person of={pubkey} />,
                  Actions: ({ name }) => may('manage') && <Button onClick={() => free(name)}>Free</Button>,
                }}
              />
            )}
          </>
        )}
      </Await>
    </Page>
  );
}
