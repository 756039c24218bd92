import { render } from 'preact';
import { CANCELLED, Close, Form, Modal } from './forms.tsx';

/** Asks in the middle of an action, which ends without a word if the answer is no. */
export function confirm(title: string, text: string, submit: string): Promise<void> {
  const holder = document.body.appendChild(document.createElement('div'));
  let agreed = false;
  const agree = (): void => {
    agreed = true;
    holder.querySelector('dialog')?.close();
  };
  return new Promise((resolve, reject) => {
    const closed = (): void => {
      render(null, holder);
      holder.remove();
      if (agreed) resolve();
      else reject(CANCELLED);
    };
    render(
      <Modal title={title} close={closed}>
        <Form submit={submit} tone="danger" beside={<Close label="Cancel" autofocus />} onSubmit={agree}>
          <p>{text}</p>
        </Form>
      </Modal>,
      holder,
    );
  });
}
