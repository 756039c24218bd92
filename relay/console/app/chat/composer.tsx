import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Kind } from '../../../../schema/kinds.ts';
import { myRole } from '../client/community.ts';
import { asError } from '../client/load.ts';
import { useAction } from '../ui/forms.tsx';
import { Problem } from '../ui/states.tsx';
import { type Attachment, tagOf, upload } from './attachments.tsx';
import type { Timeline } from './timeline.ts';
import { sayTyping } from './typing.tsx';

interface Props {
  channel: string;
  label: string;
  timeline: Timeline;
  root?: string;
}

export function Composer({ channel, label, timeline, root }: Props): JSX.Element {
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [files, setFiles] = useState<Attachment[]>([]);
  const [failure, setFailure] = useState<Error>();
  const uploading = useAction();
  useEffect(() => {
    // On a phone the keyboard would cover the messages.
    if (matchMedia('(pointer: fine)').matches) field.current?.focus();
  }, []);

  /** The field is free for the next message at once, and gets this one back if it is refused. */
  const send = async (event: Event): Promise<void> => {
    event.preventDefault();
    const input = field.current as HTMLTextAreaElement;
    const text = input.value.trim();
    const content = [text, ...files.map(({ url }) => url)].join('\n').trim();
    if (!content || uploading.busy) return;
    input.value = '';
    setFiles([]);
    setFailure(undefined);
    try {
      await timeline.post(Kind.message, content, ...(root ? [['e', root, '', 'root']] : []), ...files.map(tagOf));
    } catch (error) {
      input.value = `${text}\n${input.value}`.trim();
      setFiles((since) => [...files, ...since]);
      setFailure(asError(error));
    }
  };
  const attach = (): Promise<void> =>
    uploading.run(async () => {
      const input = picker.current as HTMLInputElement;
      const chosen = [...(input.files ?? [])];
      input.value = '';
      for (const file of chosen) {
        const attachment = await upload(file);
        setFiles((before) => [...before.filter(({ url }) => url !== attachment.url), attachment]);
      }
    });
  const error = failure ?? uploading.error;
  return (
    <form class="composer" onSubmit={send}>
      {error && <Problem error={error} />}
      <div class="row reactions">
        {files.map((file) => (
          <button key={file.url} type="button" onClick={() => setFiles(files.filter((each) => each !== file))}>
            <span class="unseen">Remove</span> {file.alt} ×
          </button>
        ))}
        {uploading.busy && <small role="status">Uploading…</small>}
      </div>
      <div class="entry">
        <textarea
          ref={field}
          rows={1}
          dir="auto"
          aria-label={label}
          placeholder={label}
          onInput={() => sayTyping(channel)}
          onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && send(event)}
        />
        <input ref={picker} type="file" multiple hidden onChange={attach} />
        {myRole.value && (
          <button type="button" onClick={() => picker.current?.click()}>
            Attach
          </button>
        )}
        <button type="submit" class="primary">
          Send
        </button>
      </div>
    </form>
  );
}
