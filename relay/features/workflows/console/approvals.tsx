import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Kind } from '../../../../schema/kinds.ts';
import { nameIn } from '../../../console/app/client/channels.ts';
import { manage, type Result } from '../../../console/app/client/http.ts';
import { useEvents, useLoad } from '../../../console/app/client/load.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { href } from '../../../console/app/client/router.ts';
import { Time } from '../../../console/app/ui/data.tsx';
import { Ask, Field } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Page } from '../../../console/app/ui/page.tsx';

const NOTICES = [Kind.approvalRequested, Kind.approvalGranted, Kind.approvalDenied, Kind.runFailed, Kind.runCancelled];

export function Approvals(): JSX.Element {
  const approvals = useLoad(() => manage('listapprovals'));
  const notices = useEvents([{ kinds: NOTICES, limit: 0 }]).value;
  useEffect(() => notices && approvals.reload(), [notices]);
  const actions = ({ approval, workflow, message, from, may_decide }: Result<'listapprovals'>[number]): JSX.Element => {
    if (!may_decide) return <span class="muted">For {from === 'any' ? "the channel's members" : nameOf(from)}</span>;
    const answer = (verb: string, approved: boolean): JSX.Element => (
      <Ask
        button={verb}
        title={`${verb} “${workflow}”?`}
        submit={`${verb} it`}
        prominent={approved}
        tone={approved ? 'primary' : 'danger'}
        onSubmit={({ note }) => manage('decideapproval', approval, approved, note).then(approvals.reload)}
      >
        <p class="wrapped">{message.slice(0, 1000)}</p>
        <Field label="Note" name="note" maxLength={1000} />
      </Ask>
    );
    return (
      <>
        {answer('Approve', true)}
        {answer('Deny', false)}
      </>
    );
  };
  return (
    <Page title="Approvals" lead="Workflows that wait for someone to decide. The first answer stands.">
      <Listing
        title="In the channels that you can read"
        of={{ ...approvals, value: approvals.value?.toSorted((a, b) => a.expires_at.localeCompare(b.expires_at)) }}
        none="Nothing waits for approval"
        keyOf={({ approval }) => approval}
        columns={{
          Question: ({ message }) => <span class="wrapped">{message}</span>,
          Workflow: ({ workflow, workflow_id }) => <a href={href(['workflows', workflow_id])}>{workflow}</a>,
          Channel: ({ channel }) => nameIn(channel),
          Expires: ({ expires_at }) => <Time at={expires_at} />,
          Actions: actions,
        }}
      />
    </Page>
  );
}
