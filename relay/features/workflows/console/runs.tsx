import type { JSX } from 'preact';
import { manage } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { identity } from '../../../console/app/client/session.ts';
import { counted, Time } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Status } from '../../../console/app/ui/states.tsx';
import { sampleOf } from './editor.tsx';
import { Steps } from './steps.tsx';

export function Runs({ id }: { id: string }): JSX.Element {
  const every = identity.value?.type === 'browser' ? 3000 : undefined;
  const runs = useLoad(() => manage('listworkflowruns', id, { limit: 100 }), [id], every);
  const run = async ({ sample }: Values): Promise<void> => {
    await manage('runworkflow', id, sample ? sampleOf(sample) : undefined);
    runs.reload();
  };
  const actions = (
    <>
      {!every && <Button onClick={runs.reload}>Refresh</Button>}
      <Ask button="Run now" title="Run it now?" submit="Run" onSubmit={run}>
        <Field label="Input" name="sample" hint="JSON, if it needs any. This run is real." />
      </Ask>
    </>
  );
  return (
    <Listing
      title="Runs"
      actions={actions}
      of={runs}
      none="It has not run yet"
      columns={{
        Started: ({ created }) => created && <Time at={created} />,
        Version: ({ version }) => version,
        State: ({ status, error, retry }) => (
          <>
            <Status of={retry ? 'retrying' : status} /> {error}
            {retry?.at && (
              <>
                A step has failed {counted(retry.tries, 'time')}. The next try is at <Time at={retry.at} brief />.
              </>
            )}
            {status === 'waiting_approval' && <a href="#/approvals">Answer it</a>}
          </>
        ),
        Steps: ({ steps }) => <Steps steps={steps} />,
      }}
    />
  );
}
