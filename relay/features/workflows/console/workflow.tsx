import { signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { myRoleIn, nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { manage, randomHex } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { go, href } from '../../../console/app/client/router.ts';
import { identity } from '../../../console/app/client/session.ts';
import { Copy, Time } from '../../../console/app/ui/data.tsx';
import { ChannelField } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Card, Page } from '../../../console/app/ui/page.tsx';
import { Await, Empty, Notice, type Parent, Status } from '../../../console/app/ui/states.tsx';
import type { Applied } from '../define.ts';
import type { DryRunStep } from '../dry-run.ts';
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
const lastHook = signal<Applied>();
const BACK = <a href="#/workflows">All workflows</a>;

/** Plain text is a message's. JSON gives the trigger's fields. */
function sampleOf(typed: string): Record<string, unknown> {
  try {
    return typed.startsWith('{') ? JSON.parse(typed) : { text: typed };
  } catch {
    throw new Error('A sample that starts with { must be JSON.');
  }
}

function Editor(props: Parent & { id?: string; source: string; saved?(): void }): JSX.Element {
  const { id, source, saved, children } = props;
  const editor = useRef<HTMLDivElement>(null);
  const [dryRun, setDryRun] = useState<DryRunStep>();
  // The text goes as it is typed, since YAML's indentation and line numbers depend on its first lines.
  const typed = (): { source: string; channel?: string } => ({
    source: editor.current?.querySelector('textarea')?.value ?? '',
    channel: editor.current?.querySelector('select')?.value,
  });
  const save = async (): Promise<void> => {
    const { source, channel } = typed();
    // Without an id of its own, it would replace a workflow of the same name.
    const applied = await manage('applyworkflow', source, { id: id ?? randomHex(16), channel });
    if (applied.webhook_secret) lastHook.value = applied;
    saved?.();
    go(href(['workflows', applied.workflow_id]));
  };
  const startDryRun = async ({ sample }: Values): Promise<void> => {
    setDryRun(undefined);
    setDryRun(await manage('dryrunworkflow', { ...typed(), id, sample: sampleOf(sample) }));
  };
  return (
    <div class="columns editor" ref={editor}>
      <Card title="Definition">
        <Form submit="Save" done="Saved." onSubmit={save}>
          {children}
          <Field label="YAML" name="source" rows={14} initial={source} required />
        </Form>
      </Card>
      <Card title="Dry run" lead="It tries the text as it stands, and writes and sends nothing.">
        <Form submit="Dry run" tone="plain" onSubmit={startDryRun}>
          <Field
            label="Sample"
            name="sample"
            initial="hello there"
            hint="A message's text, or the trigger's fields as JSON."
          />
        </Form>
        {dryRun && (
          <div class="stack" role="status">
            <p>
              <Status of={dryRun.status} /> {dryRun.error}
            </p>
            <Steps steps={dryRun.steps} />
          </div>
        )}
      </Card>
    </div>
  );
}

export function NewWorkflow(): JSX.Element {
  const channels = useChannels();
  return (
    <Page title="New workflow" actions={BACK}>
      <Await for={channels}>
        {(all) => {
          const mine = all.filter(({ id }) => myRoleIn(id));
          if (mine.length === 0) return <Empty title="A workflow needs a channel that you are a member of" />;
          return (
            <Editor source={EXAMPLE}>
              <ChannelField channels={mine} />
            </Editor>
          );
        }}
      </Await>
    </Page>
  );
}

function Runs({ id }: { id: string }): JSX.Element {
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
      keyOf={(each) => each.id}
      columns={{
        Started: ({ created }) => created && <Time at={created} />,
        Version: ({ version }) => version,
        State: ({ status, error }) => (
          <>
            <Status of={status} /> {error}
          </>
        ),
        Steps: ({ steps }) => <Steps steps={steps} />,
      }}
    />
  );
}

export function Workflow({ id }: { id: string }): JSX.Element {
  const workflow = useMethod('getworkflow', id);
  const channels = useChannels().value;
  const { name = 'Workflow', channel, version, secrets = [] } = workflow.value ?? {};
  const remove = async (): Promise<void> => {
    await manage('deleteworkflow', id);
    go('#/workflows');
  };
  const actions = (
    <>
      {BACK}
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
      <Ask button="Delete" title={`Delete ${name}?`} submit="Delete it" tone="danger" onSubmit={remove}>
        <p>Its unfinished runs are cancelled.</p>
      </Ask>
    </>
  );
  const hook = lastHook.value?.workflow_id === id && lastHook.value.webhook_secret;
  return (
    <Page
      title={name}
      lead={channel && `In ${nameIn(channels, channel)}, version ${version}.`}
      actions={channel ? actions : BACK}
    >
      {hook && (
        <Card title="Web hook">
          <Notice tone="warn">Copy the secret now. It is not shown again.</Notice>
          <Copy label="Hook address" text={`${location.origin}/hooks/${id}`} />
          <Copy label="Hook secret" text={hook} />
        </Card>
      )}
      <Await for={workflow}>
        {({ source }) => (
          <>
            <Editor id={id} source={source} saved={workflow.reload} />
            <Runs id={id} />
          </>
        )}
      </Await>
    </Page>
  );
}
