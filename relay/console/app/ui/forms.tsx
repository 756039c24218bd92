import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { asError } from '../../../client/refused.ts';
import { type Parent, Problem } from './page.tsx';

/** A form's fields by name, without the spaces around them. An unticked box is absent. */
export type Values = Record<string, string>;

export interface Action {
  readonly busy: boolean;
  readonly error?: Error;
  readonly done?: boolean;
  run(work: () => unknown): Promise<void>;
  /** Takes back the word that it has worked. */
  forget(): void;
}

/** Thrown when the user thinks better of it, which needs no message. */
export const CANCELLED = new Error('Cancelled.');

export const isBlank = (text: string): boolean => /^[\s\p{Default_Ignorable_Code_Point}]*$/u.test(text);

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run' | 'forget'>>({ busy: false });
  const run = async (work: () => unknown): Promise<void> => {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false, done: true });
    } catch (thrown) {
      setState({ busy: false, error: thrown === CANCELLED ? undefined : asError(thrown) });
    }
  };
  return { ...state, run, forget: () => state.done && setState({ busy: false }) };
}

export interface FormProps extends Parent {
  submit: string;
  onSubmit(values: Values, form: HTMLFormElement): unknown;
  /** Shown once it has worked. */
  done?: string;
  tone?: 'primary' | 'danger' | 'plain';
  /** Its fields and its button are in one line. */
  inline?: boolean;
  /** Further buttons. */
  beside?: ComponentChildren;
}

function valuesOf(form: HTMLFormElement): Values {
  const blank = [...form.querySelectorAll<HTMLInputElement>('[required]')].find(({ value }) => isBlank(value));
  blank?.focus();
  if (blank) throw new Error(`Fill in “${blank.labels?.[0]?.textContent}”.`);
  const isPassword = (name: string): boolean => (form.elements.namedItem(name) as HTMLInputElement).type === 'password';
  return Object.fromEntries(
    [...new FormData(form)].map(([name, value]) => [name, isPassword(name) ? String(value) : String(value).trim()]),
  );
}

/** What `onSubmit` throws is shown, and the fields keep what was typed. */
export function Form({ submit, onSubmit, done, tone = 'primary', inline, beside, children }: FormProps): JSX.Element {
  const action = useAction();
  const submitted = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    void action.run(() => onSubmit(valuesOf(form), form));
  };
  return (
    <form class={inline ? 'inline' : 'stack'} onSubmit={submitted} onInput={action.forget}>
      {children}
      {action.error && <Problem error={action.error} />}
      <div class="row">
        <button type="submit" class={tone} aria-busy={action.busy}>
          {submit}
        </button>
        {beside}
        <span class="muted" role="status">
          {action.done && done}
        </span>
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  /** What it holds at first. */
  initial?: string;
  /** Makes it a menu of values and their labels. */
  options?: readonly (readonly [string, string])[];
  /** Makes it a text area. */
  rows?: number;
  type?: 'text' | 'password' | 'number' | 'datetime-local' | 'search';
  required?: boolean;
  placeholder?: string;
  step?: number | 'any';
  min?: number;
  max?: number;
  maxLength?: number;
  /** Told what a menu holds, when that changes. */
  onChoose?(value: string): void;
}

export function Field({
  label,
  hint,
  initial,
  options,
  rows,
  type = 'text',
  onChoose,
  ...rest
}: FieldProps): JSX.Element {
  const id = useId();
  // Like an input, a menu follows `initial` until its user changes it, and again once its form is reset.
  const [chosen, setChosen] = useState<string>();
  const menu = useRef<HTMLSelectElement>(null);
  useEffect(() => menu.current?.form?.addEventListener('reset', () => setChosen(undefined)), []);
  const choose = (value: string): void => {
    setChosen(value);
    onChoose?.(value);
  };
  const shared = { id, 'aria-describedby': hint && `${id}-hint`, ...rest };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <select
          {...shared}
          ref={menu}
          value={chosen ?? initial ?? options[0]?.[0]}
          onInput={({ currentTarget }) => choose(currentTarget.value)}
        >
          {options.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea {...shared} rows={rows} defaultValue={initial} />
      ) : (
        <input {...shared} type={type as 'text'} defaultValue={initial} autocomplete="off" />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Check({ label, name, initial }: { label: string; name: string; initial?: boolean }): JSX.Element {
  return (
    <label class="check">
      <input type="checkbox" name={name} defaultChecked={initial} />
      {label}
    </label>
  );
}

/** A button that shows its work and its failure. */
export function Button(
  props: Parent & { onClick(): unknown; tone?: FormProps['tone']; pressed?: boolean },
): JSX.Element {
  const action = useAction();
  return (
    <>
      <button
        type="button"
        class={props.tone}
        aria-pressed={props.pressed}
        aria-busy={action.busy}
        onClick={() => action.run(props.onClick)}
      >
        {props.children}
      </button>
      {action.error && (
        <span class="failure" role="alert">
          {action.error.message}
        </span>
      )}
    </>
  );
}

/** A button that looks like a link, for what cannot fail. */
export function Quiet(props: Parent & { onClick(): unknown }): JSX.Element {
  return <button type="button" class="quiet" {...props} />;
}

/** Closes the dialog that it stands in. That is the browser's way, which gives the focus back to where it was. */
export function Close({
  label = 'Close',
  ...rest
}: {
  label?: string;
  class?: string;
  autofocus?: boolean;
}): JSX.Element {
  return (
    <button type="button" {...rest} onClick={({ currentTarget }) => currentTarget.closest('dialog')?.close()}>
      {label}
    </button>
  );
}

export function Modal({ title, close, children }: Parent & { title: string; close(): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={close}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

/** A button that opens a form in a dialog, which closes once the form has worked. */
export function Ask(props: FormProps & { button: string; title?: string; prominent?: boolean }): JSX.Element {
  const { button, title = button, prominent, onSubmit, ...form } = props;
  const [open, setOpen] = useState(false);
  const submitted = async (values: Values, element: HTMLFormElement): Promise<void> => {
    await onSubmit(values, element);
    element.closest('dialog')?.close();
  };
  return (
    <>
      <button type="button" class={prominent ? 'primary' : ''} onClick={() => setOpen(true)}>
        {button}
      </button>
      {open && (
        <Modal title={title} close={() => setOpen(false)}>
          <Form {...form} beside={<Close label="Cancel" />} onSubmit={submitted} />
        </Modal>
      )}
    </>
  );
}

interface DangerProps extends Parent {
  verb: string;
  what: string;
  /** By default, the verb. */
  button?: string;
  /** By default, the verb and "it". */
  submit?: string;
  run(values: Values): unknown;
  /** Its user must first type `text`, which is its `noun`. `clean` takes away what may differ. */
  typing?: { noun: string; text: string; clean?(typed: string): string };
}

/** Asks before something that is hard to take back. It holds a sentence, or fields. */
export function Danger(props: DangerProps): JSX.Element {
  const { verb, what, button = verb, submit = `${verb} it`, run, typing, children } = props;
  const confirmed = ({ typed, ...values }: Values): unknown => {
    if (typing && (typing.clean?.(typed) ?? typed) !== typing.text) throw new Error(`Type ${typing.text} to go on.`);
    return run(values);
  };
  return (
    <Ask button={button} title={`${verb} ${what}?`} submit={submit} tone="danger" onSubmit={confirmed}>
      {typeof children === 'string' ? <p>{children}</p> : children}
      {typing && <Field label={`Type its ${typing.noun} to confirm`} name="typed" required />}
    </Ask>
  );
}
