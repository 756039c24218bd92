import { render } from 'preact';
import { CANCELLED, Form, Modal } from './forms.tsx';

/** Asks in the middle of an action, which ends without a word if the answer is no. */
export function confirm(title: string, text: string, submit: string): Promise<void> {
  const holder = document.body.appendChild(document.createElement('div'));
  let agreed = false;
  const answer = (yes: boolean): void => {
    agreed = yes;
    holder.querySelector('dialog')?.close();
  };
  return new Promise((resolve, reject) => {
    const closed = (): void => {
      render(null, holder);
      holder.remove();
      if (agreed) resolve();
      else reject(CANCELLED);
    };
    const cancel = (
      <button type="button" autofocus onClick={() => answer(false)}>
        Cancel
      </button>
    );
    render(
      <Modal title={title} close={closed}>
        <Form submit={submit} tone="danger" beside={cancel} onSubmit={() => answer(true)}>
          <p>{text}</p>
        </Form>
      </Modal>,
      holder,
    );
  });
}
