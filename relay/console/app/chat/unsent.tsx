import type { JSX } from 'preact';
import { connectionProblem } from '../client/http.ts';
import { me } from '../client/session.ts';
import { Files } from './attachments.tsx';
import { Markdown } from './markdown.tsx';
import { Byline } from './message.tsx';
import { contentOf } from './state/drafts.ts';
import { discard, failureOf, mayTakeBack, type Outgoing, retry, takeBack, unsent } from './state/outbox.ts';

/** Where an entry of the outbox stands, and what its author can do about it. */
export function Progress({ entry }: { entry: Outgoing }): JSX.Element | null {
  if (!unsent.value.includes(entry)) return null;
  const failure = failureOf(entry);
  const waiting = connectionProblem.value ? 'It goes when the connection is back.' : entry.delay?.cause;
  const action = (label: string, act: (entry: Outgoing) => void): JSX.Element => (
    <button type="button" class="quiet" onClick={() => act(entry)}>
      {label}
    </button>
  );
  return (
    <div class="row progress">
      {failure ? (
        <small class="failure" role="alert">
          Not sent. {failure}
        </small>
      ) : (
        <small>Sending… {waiting}</small>
      )}
      {failure && action('Try again', retry)}
      {(failure || waiting || entry.files.length > 0) && mayTakeBack(entry) && (
        <>
          {action('Edit', takeBack)}
          {action('Discard', discard)}
        </>
      )}
    </div>
  );
}

export function Unsent({ entry, joined }: { entry: Outgoing; joined?: boolean }): JSX.Element {
  return (
    <div class={`post unsent ${joined ? 'joined' : ''}`}>
      <Byline of={me.value as string}>
        <Markdown text={contentOf(entry)} />
        <Files ids={entry.files} />
        <Progress entry={entry} />
      </Byline>
    </div>
  );
}
