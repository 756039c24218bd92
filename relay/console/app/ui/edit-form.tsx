import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { confirm } from './confirm.tsx';
import { Form, type Values } from './forms.tsx';
import type { Parent } from './page.tsx';

interface Props extends Parent {
  submit: string;
  /** What is stored, as far as this tab knows. The fields have the same as their `initial`. */
  stored: Values;
  /** The same, from the relay. */
  fetch(): Promise<Values>;
  /** Gets only the fields that its user has changed, all that is stored now, and all that the form holds. */
  save(changed: Values, stored: Values, values: Values): Promise<unknown>;
}

function describe(form: HTMLFormElement, name: string, value: string): string {
  const field = form.elements.namedItem(name) as HTMLInputElement | HTMLSelectElement;
  const option = 'options' in field && [...field.options].find((each) => each.value === value);
  const now = field.type === 'checkbox' ? value || 'off' : option ? option.text : value;
  return `${field.labels?.[0]?.textContent} is now ${now ? `“${now.slice(0, 200)}”` : 'empty'}.`;
}

/** A form for what others may change too. A field that is left alone follows them, and one that both change asks. */
export function EditForm({ submit, stored, fetch, save, children }: Props): JSX.Element {
  /** For each field that has been touched: what was stored at that moment. */
  const bases = useRef<Values>({});
  const touched = ({ target }: Event): void => {
    const { name } = target as HTMLInputElement;
    if (name in stored) bases.current[name] ??= stored[name];
  };
  const submitted = async (values: Values, form: HTMLFormElement): Promise<void> => {
    const now = await fetch();
    const typed = (name: string): string => values[name] ?? '';
    const names = Object.keys(bases.current).filter((name) => ![bases.current[name], now[name]].includes(typed(name)));
    const clashes = names.filter((name) => now[name] !== bases.current[name]);
    if (clashes.length > 0) {
      const text = clashes.map((name) => describe(form, name, now[name])).join(' ');
      await confirm('Someone else changed this meanwhile', text, 'Replace it with mine');
    }
    const changed = Object.fromEntries(names.map((name) => [name, typed(name)]));
    if (names.length > 0) await save(changed, now, values);
    // What was typed while it was being saved is still to save.
    const later = new FormData(form);
    const untouched = Object.keys(bases.current).every((name) => String(later.get(name) ?? '').trim() === typed(name));
    bases.current = untouched ? {} : { ...bases.current, ...changed };
    if (untouched) form.reset();
  };
  return (
    <div onInputCapture={touched}>
      <Form submit={submit} done="Saved." onSubmit={submitted}>
        {children}
      </Form>
    </div>
  );
}
