import { signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { isWithinReach } from '../../../console/app/channel/join.tsx';
import { type Channel, isPostable, nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { manage, randomHex } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { go, href } from '../../../console/app/client/router.ts';
import { me, signsSilently } from '../../../console/app/client/session.ts';
import { Copy, counted, Time } from '../../../console/app/ui/data.tsx';
import { ChannelField } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Card, Empty, Notice, Page, Status } from '../../../console/app/ui/page.tsx';
import type { Applied } from '../define.ts';
import { Editor, sampleOf } from './editor.tsx';
import { Steps } from './steps.tsx';

const EXAMPLE = `name: Answer a greeting
trigger:
  on: message_posted
  filter: trigger_text.startsWith('hello')
steps:
  - id: wave
    action: add_reaction
    emoji: 👋
  - id: answer
    action: send_message
    reply_in_thread: true
    text: "You said: {{trigger.text}}"
`;

/** A hook's secret is told once, and has to outlast the move to the new workflow's page. */
const lastHook = signal<Pick<Applied, 'workflow_id' | 'webhook_secret'>>();
const BACK = <a href="#/workflows">All workflows</a>;

function noteHook(applied: Pick<Applied, 'workflow_id' | 'webhook_secret'>): void {
  if (applied.webhook_secret) lastHook.value = applied;
}

export function NewWorkflow(): JSX.Element {
  // With one id for as long as the page is open, a second save makes no second workflow.
  const [id] = useState(() => randomHex(16));
  const saved = (applied: Applied): void => {
    noteHook(applied);
    go(href(['workflows', id]));
  };
  const editor = (all: Channel[]): JSX.Element => {
    const mine = all.filter((channel) => isPostable(channel) && isWithinReach(channel));
    if (mine.length === 0) return <Empty title="A workflow needs a channel that you can join" />;
    return (
      <Editor id={id} source={EXAMPLE} saved={saved}>
        <ChannelField channels={mine} />
        <small>It acts as you, so you join the channel if you are not in it.</small>
      </Editor>
    );
  };
  return (
    <Page title="New workflow" actions={BACK}>
      <Await for={useChannels()}>{editor}</Await>
    </Page>
  );
}

function Hook({ id, mine }: { id: string; mine: boolean }): JSX.Element {
  const secret = lastHook.value?.workflow_id === id && lastHook.value.webhook_secret;
  const rotate = async (): Promise<void> => noteHook({ workflow_id: id, ...(await manage('rotateworkflowhook', id)) });
  const replace = mine && (
    <Danger verb="Replace" what="the hook's secret" button="Replace the secret" run={rotate}>
      Whatever calls the hook with the old one is refused from then on.
    </Danger>
  );
  return (
    <Card title="Web hook" lead="POST JSON to it, with the secret in the header X-Webhook-Secret." actions={replace}>
      <Copy label="Hook address" text={`${location.origin}/hooks/${id}`} />
      {secret && <Notice tone="warn">Copy the secret now. It is not shown again.</Notice>}
      {secret && <Copy label="Hook secret" text={secret} />}
    </Card>
  );
}

export function Workflow({ id }: { id: string }): JSX.Element {
  const workflow = useMethod('getworkflow', id);
  const { name = 'Workflow', channel, version, owner = '', enabled, secrets = [] } = workflow.value ?? {};
  const mine = owner === me.value;
  const remove = async (): Promise<void> => {
    await manage('deleteworkflow', id);
    go('#/workflows');
  };
  const saved = (applied: Applied): void => {
    noteHook(applied);
    workflow.reload();
  };
  const owners = mine && (
    <>
      <Button onClick={() => workflow.change('setworkflowenabled', id, !enabled)}>
        {enabled ? 'Switch off' : 'Switch on'}
      </Button>
      <Ask
        button="Secrets"
        title="Set a secret"
        submit="Save the secret"
        onSubmit={(values) => workflow.change('setworkflowsecret', id, values.name, values.value || undefined)}
      >
        <p class="muted">{secrets.length > 0 ? `It has ${secrets.join(', ')}.` : 'It has none yet.'}</p>
        <Field label="Name" name="name" required />
        <Field label="Value" name="value" type="password" hint="Empty removes it." />
      </Ask>
    </>
  );
  const actions = (
    <>
      {BACK}
      {owners}
      <Danger verb="Delete" what={name} run={remove}>
        Its unfinished runs are cancelled.
      </Danger>
    </>
  );
  const lead = channel && (
    <>
      <Status of={enabled ? 'on' : 'off'} /> In {nameIn(channel)}, version {version}.{' '}
      {!mine && `Only its owner, ${nameOf(owner)}, can change it.`}
    </>
  );
  return (
    <Page title={name} lead={lead} actions={channel ? actions : BACK}>
      <Await for={workflow}>
        {({ source, trigger }) => (
          <>
            {trigger.on === 'webhook' && <Hook id={id} mine={mine} />}
            <Editor id={id} source={source} version={version} saved={saved} />
            <Runs id={id} />
          </>
        )}
      </Await>
    </Page>
  );
}

function Runs({ id }: { id: string }): JSX.Element {
  const every = signsSilently() ? 3000 : undefined;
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
