import type { ComponentChildren } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';

export interface Choice {
  readonly key: string;
  readonly label: ComponentChildren;
  pick(): unknown;
}

/** A list under a field, from which the arrows and Enter or a click pick. It starts at the top whenever `query` changes. */
export function useChoices(name: string, choices: readonly Choice[], query: unknown) {
  const id = useId();
  const [moved, setMoved] = useState({ query, at: 0 });
  const at = moved.query === query ? Math.min(moved.at, choices.length - 1) : 0;
  useEffect(() => document.getElementById(`${id}-${at}`)?.scrollIntoView({ block: 'nearest' }), [at]);
  /** Says whether it took the key. */
  const pressed = (event: KeyboardEvent): boolean => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || choices.length === 0 || event.isComposing) return false;
    event.preventDefault();
    if (step === 0) choices[at].pick();
    else setMoved({ query, at: (at + step + choices.length) % choices.length });
    return true;
  };
  const open = choices.length > 0;
  const list = open && (
    <div id={id} class="choices" role="listbox" aria-label={name} onMouseDown={(event) => event.preventDefault()}>
      {choices.map(({ key, label, pick }, i) => (
        <button
          key={key}
          id={`${id}-${i}`}
          type="button"
          role="option"
          tabIndex={-1}
          aria-selected={i === at}
          onClick={pick}
        >
          {label}
        </button>
      ))}
    </div>
  );
  /** For the field that keeps the focus. */
  const aria = {
    'aria-autocomplete': 'list',
    ...(open && { 'aria-controls': id, 'aria-activedescendant': `${id}-${at}` }),
  } as const;
  return { aria, list, pressed };
}
