import type { JSX } from 'preact';
import { connectionProblem } from '../client/http.ts';
import { me } from '../client/session.ts';
import { Quiet } from '../ui/forms.tsx';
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

  return (
    <div class="row progress">
      {failure ? (
        <small class="failure" role="alert">
          Not sent. {failure}
        </small>
      ) : (
        <small>Sending… {waiting}</small>
      )}
      {failure && <Quiet onClick={() => retry(entry)}>Try again</Quiet>}
      {(failure || waiting || entry.files.length > 0) && mayTakeBack(entry) && (
        <>
          <Quiet onClick={() => takeBack(entry)}>Edit</Quiet>
          <Quiet onClick={() => discard(entry)}>Discard</Quiet>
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
