import type { JSX } from 'preact';
import { useId, useRef, useState } from 'preact/hooks';
import { ensureJoined } from '../../../console/app/channel/join.tsx';
import { manage } from '../../../console/app/client/http.ts';
import { confirm } from '../../../console/app/ui/confirm.tsx';
import { Button, Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { Card, Notice, type Parent, Status } from '../../../console/app/ui/page.tsx';
import type { Applied } from '../define.ts';
import type { DryRunStep } from '../dry-run.ts';
import { Steps } from './steps.tsx';

/** Plain text is a message's. JSON gives the trigger's fields. */
export function sampleOf(typed: string): Record<string, unknown> {
  try {
    return typed.startsWith('{') ? JSON.parse(typed) : { text: typed };
  } catch {
    throw new Error('A sample that starts with { must be JSON.');
  }
}

const FEWEST_LINES = 14;

function Code({ text, onInput }: { text: string; onInput(text: string): void }): JSX.Element {
  const id = useId();
  const lines = Math.max(FEWEST_LINES, text.split('\n').length);
  return (
    <div class="field">
      <label for={id}>YAML</label>
      <div class="code">
        <div aria-hidden="true">{Array.from({ length: lines }, (_, i) => i + 1).join('\n')}</div>
        <textarea
          id={id}
          rows={lines + 1}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          value={text}
          required
          onInput={({ currentTarget }) => onInput(currentTarget.value)}
        />
      </div>
    </div>
  );
}

/** Two of one name in a channel could not be told apart in its history or its approvals. */
async function checkName(text: string, id: string, channel: string | undefined, before?: string): Promise<void> {
  const name = /^name:\s*(["']?)(.*?)\1\s*$/m.exec(text)?.[2];
  const others = name === before ? [] : await manage('listworkflows', { channel });
  if (others.some((other) => other.id !== id && other.name === name))
    throw new Error(`The channel has a workflow called “${name}” already.`);
}

interface Props extends Parent {
  id: string;
  source: string;
  /** None until it has been saved. */
  version?: number;
  saved(applied: Applied): void;
}

/** It shows the stored text until its user types, and then remembers which version they began from. */
export function Editor({ id, source, version, saved, children }: Props): JSX.Element {
  const editor = useRef<HTMLDivElement>(null);
  const [draft, setDraft] = useState<{ text: string; version?: number }>();
  const [dryRun, setDryRun] = useState<DryRunStep>();
  const text = draft?.text ?? source;
  const stale = draft?.version !== undefined && version !== undefined && draft.version < version && text !== source;
  // A workflow acts as its owner, who therefore has to be in its channel.
  const enter = async (): Promise<string | undefined> => {
    const channel = editor.current?.querySelector('select')?.value;
    if (channel) await ensureJoined(channel);
    return channel;
  };
  const save = async (): Promise<void> => {
    const now = version === undefined ? undefined : await manage('getworkflow', id);
    if (now && now.version !== (draft?.version ?? version) && now.source !== text)
      await confirm(
        'Someone else changed this meanwhile',
        `It is at version ${now.version} now, which your text would replace.`,
        'Replace it with mine',
      );
    const channel = await enter();
    await checkName(text, id, channel ?? now?.channel, now?.name);
    const applied = await manage('applyworkflow', text, { id, channel, version: now?.version });
    setDraft((latest) => ({ text: latest?.text ?? text, version: applied.version }));
    saved(applied);
  };
  const startDryRun = async ({ sample }: Values): Promise<void> => {
    setDryRun(undefined);
    const place = version === undefined ? { channel: await enter() } : { id };
    setDryRun(await manage('dryrunworkflow', { ...place, source: text, sample: sampleOf(sample) }));
  };
  // Once the stored text has caught up with the draft, the editor follows it again.
  if (draft?.text === source && draft.version === version) setDraft(undefined);
  return (
    <div class="columns" ref={editor}>
      <Card title="Definition">
        {stale && (
          <Notice tone="warn">
            <span>Version {version} was saved while you were editing.</span>
            <Button onClick={() => setDraft(undefined)}>Discard my changes</Button>
          </Notice>
        )}
        <Form submit="Save" done="Saved." onSubmit={save}>
          {children}
          <Code text={text} onInput={(typed) => setDraft({ text: typed, version: draft?.version ?? version })} />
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
