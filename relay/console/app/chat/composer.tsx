import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { myRole } from '../client/community.ts';
import type { Named } from '../client/people.ts';
import { Person } from '../ui/data.tsx';
import { Notice } from '../ui/page.tsx';
import { Files } from './attachments.tsx';
import { useChoices } from './choices.tsx';
import { Icon, Tool } from './icons.tsx';
import { changeDraft, type Draft, draftAt, labelFor, type Place } from './state/drafts.ts';
import { storageFull } from './state/kept.ts';
import { usePeople } from './state/people.ts';
import { startUpload } from './state/uploads.ts';
import { sayTyping } from './typing.tsx';

interface Props {
  place: Place;
  label: string;
  onSend(draft: Draft): void;
  onEscape?(): void;
  /** The up arrow in an empty field. */
  onUp?(): void;
}

/** An `@` and what has been typed after it, up to the caret. */
const ASKING = /(?:^|[\s(])@([^\s@]{0,40})$/u;
const FENCE = /^\s*```/gm;

/** On a phone the keyboard would cover the messages, and its Enter is the only way to a new line. */
export const hasKeyboard = (): boolean => matchMedia('(pointer: fine)').matches;

/** Uploads need a role. */
export const mayAttach = (place: Place): boolean => !!myRole.value && !place.edits;

export function attach(place: Place, files: Iterable<File>): void {
  changeDraft(place, { files: [...draftAt(place).files, ...[...files].map(startUpload)] });
}

export function Composer({ place, label, onSend, onEscape, onUp }: Props): JSX.Element {
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [asking, setAsking] = useState<string>();
  const draft = draftAt(place);
  const empty = !draft.text.trim() && draft.files.length === 0;
  useEffect(() => {
    if (!place.edits && (!hasKeyboard() || document.querySelector('dialog[open]'))) return;
    field.current?.focus();
    field.current?.setSelectionRange(draft.text.length, draft.text.length);
  }, []);
  // Its parent keeps its height while it is measured, so that the messages above stay where they are.
  useLayoutEffect(() => {
    const input = field.current as HTMLTextAreaElement;
    const { style } = input.parentElement as HTMLElement;
    style.minHeight = `${input.parentElement?.offsetHeight}px`;
    input.style.height = 'auto';
    if (input.scrollHeight > 0) input.style.height = `${input.scrollHeight}px`;
    style.minHeight = '';
  }, [draft.text]);

  const mention = ({ key, name: given }: Named): void => {
    const input = field.current as HTMLTextAreaElement;
    const { mentions } = draftAt(place);
    const name = labelFor(key, mentions, given);
    input.setRangeText(`${name} `, input.selectionStart - `@${asking}`.length, input.selectionStart, 'end');
    changeDraft(place, { text: input.value, mentions: { ...mentions, [name]: key } });
    setAsking(undefined);
  };
  const people = usePeople(asking, place.channel).filter(({ name }) => name.trim());
  const choices = useChoices(
    'People',
    people.map((person) => ({ key: person.key, label: <Person of={person.key} />, pick: () => mention(person) })),
    asking,
  );

  const send = (event: Event): void => {
    event.preventDefault();
    // Not `draft`, which is as old as the last drawing.
    const now = draftAt(place);
    setAsking(undefined);
    if (now.text.trim() || now.files.length > 0) onSend(now);
  };
  const typed = ({ value, selectionStart }: HTMLTextAreaElement): void => {
    changeDraft(place, { text: value });
    setAsking(ASKING.exec(value.slice(0, selectionStart))?.[1]);
    if (value && !place.edits) sayTyping(place.channel);
  };
  const pressed = (event: KeyboardEvent): void => {
    const { value, selectionStart } = field.current as HTMLTextAreaElement;
    if (choices.pressed(event) || event.isComposing) return;
    const inCode = (value.slice(0, selectionStart).match(FENCE)?.length ?? 0) % 2 === 1;
    const sends = event.ctrlKey || event.metaKey || (!event.shiftKey && !inCode && hasKeyboard());
    if (event.key === 'Enter' && sends) send(event);
    if (event.key === 'Escape' && choices.list) setAsking(undefined);
    else if (event.key === 'Escape') onEscape?.();
    if (event.key === 'ArrowUp' && !value && !event.altKey) onUp?.();
  };
  // A copy from a spreadsheet or a document has a picture of itself beside its text.
  const pasted = (event: ClipboardEvent): void => {
    const { files, types } = event.clipboardData as DataTransfer;
    if (files.length === 0 || (types.includes('text/html') && types.includes('text/plain')) || !mayAttach(place))
      return;
    event.preventDefault();
    attach(place, files);
  };
  const picked = (input: HTMLInputElement): void => {
    attach(place, input.files ?? []);
    input.value = '';
    field.current?.focus();
  };
  const removeFile = (id: string): void => changeDraft(place, { files: draft.files.filter((each) => each !== id) });
  return (
    <form class={place.edits ? 'editor' : 'composer'} onSubmit={send}>
      {storageFull.value && (
        <Notice tone="warn">This browser's storage is full, so a reload would lose what is unsent.</Notice>
      )}
      {choices.list}
      <div class="entry">
        <Files ids={draft.files} onRemove={removeFile} />
        {mayAttach(place) && (
          <>
            <input ref={picker} type="file" multiple hidden onChange={({ currentTarget }) => picked(currentTarget)} />
            <Tool icon="attach" label="Attach" onClick={() => picker.current?.click()} />
          </>
        )}
        <textarea
          ref={field}
          rows={1}
          dir="auto"
          aria-label={label}
          placeholder={label}
          value={draft.text}
          {...choices.aria}
          onInput={({ currentTarget }) => typed(currentTarget)}
          onKeyDown={pressed}
          onKeyUp={({ key }) => /^(ArrowLeft|ArrowRight|Home|End)$/.test(key) && setAsking(undefined)}
          onPointerDown={() => setAsking(undefined)}
          onBlur={() => setAsking(undefined)}
          onPaste={pasted}
        />
        {!place.edits && (
          <button type="submit" class={empty ? 'tool' : 'tool primary'} aria-label="Send" title="Send">
            <Icon of="send" />
          </button>
        )}
      </div>
      {place.edits && (
        <div class="row">
          <button type="submit" class="primary">
            Save
          </button>
          <button type="button" onClick={onEscape}>
            Cancel
          </button>
        </div>
      )}
    </form>
  );
}
