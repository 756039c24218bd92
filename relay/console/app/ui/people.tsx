import type { JSX } from 'preact';
import { useId, useRef, useState } from 'preact/hooks';
import { readPubkey } from '../../../../schema/keys.ts';
import { useLoad } from '../client/load.ts';
import { findPeople, fold } from '../client/people.ts';
import { nameOf } from '../client/profiles.ts';
import { Person } from './data.tsx';

interface Props {
  label?: string;
  name?: string;
  hint?: string;
  initial?: string;
  optional?: boolean;
}

/** Takes a name or a key, and gives its form the key in hex. Anyone can take any name, so a name has to be picked. */
export function PersonField({ label = 'Person', name = 'key', hint, initial = '', optional }: Props): JSX.Element {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState(initial);
  const [picked, setPicked] = useState<string>();
  const key = picked ?? readPubkey(text);
  const asking = !key && fold(text) !== '';
  const found = useLoad(async () => (asking ? findPeople(text) : []), [asking && text]).value;
  const pick = (chosen: string): void => {
    setPicked(chosen);
    setText(nameOf(chosen));
    input.current?.focus();
  };
  const pressed = (event: KeyboardEvent): void => {
    if (!asking || !['Enter', 'ArrowDown'].includes(event.key)) return;
    event.preventDefault();
    if (event.key === 'Enter' && found?.length === 1) pick(found[0].key);
    else input.current?.parentElement?.querySelector('button')?.focus();
  };
  const nobody = /^(nostr:)?n(pub|sec)1|^[0-9a-f]{20,}$/i.test(text.trim())
    ? 'That is not a whole public key. One starts with npub1 and has 63 characters.'
    : 'Nobody here has that name. Paste their public key instead.';
  const problem = asking ? (found?.length === 0 ? nobody : 'Pick someone from the list.') : '';
  input.current?.setCustomValidity(problem);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        ref={input}
        value={text}
        placeholder="A name, or npub1…"
        autocomplete="off"
        aria-describedby={`${id}-hint`}
        required={!optional}
        onKeyDown={pressed}
        onInput={({ currentTarget }) => {
          setPicked(undefined);
          setText(currentTarget.value);
        }}
      />
      <input type="hidden" name={name} value={key ?? ''} />
      <div class="people">
        {key && <Person of={key} />}
        {found?.map((person) => (
          <button type="button" key={person.key} onClick={() => pick(person.key)}>
            <Person of={person.key} />
          </button>
        ))}
      </div>
      <small id={`${id}-hint`} aria-live="polite">
        {asking && found ? problem : hint}
      </small>
    </div>
  );
}
