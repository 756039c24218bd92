import type { JSX } from 'preact';
import { nameIn } from '../../../console/app/client/channels.ts';
import { href, route } from '../../../console/app/client/router.ts';
import { Person } from '../../../console/app/ui/data.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Page, Status } from '../../../console/app/ui/page.tsx';
import { NewWorkflow, Workflow } from './workflow.tsx';

function List(): JSX.Element {
  const workflows = useMethod('listworkflows');
  const create = (
    <a class="button primary" href={href(['workflows'], { new: '1' })}>
      New workflow
    </a>
  );
  return (
    <Page
      title="Workflows"
      lead="Steps that a message, a reaction, a schedule or a web hook sets off."
      actions={create}
    >
      <Listing
        title="In the channels that you can read"
        of={workflows}
        none="No workflows yet"
        columns={{
          Name: ({ id, name }) => <a href={href(['workflows', id])}>{name}</a>,
          Channel: ({ channel }) => nameIn(channel),
          Trigger: ({ trigger }) => trigger.on.replace('_', ' '),
          Owner: ({ owner }) => <Person of={owner} />,
          State: ({ enabled }) => <Status of={enabled ? 'on' : 'off'} />,
        }}
      />
    </Page>
  );
}

export function Workflows(): JSX.Element {
  const { args, query } = route.value;
  if (args[0]) return <Workflow key={args[0]} id={args[0]} />;
  return query.has('new') ? <NewWorkflow /> : <List />;
}
