import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind, MESSAGE_KINDS } from '../../../../schema/kinds.ts';
import { Post } from '../../../console/app/chat/message.tsx';
import { nameIn } from '../../../console/app/client/channels.ts';
import { query } from '../../../console/app/client/http.ts';
import { useLag } from '../../../console/app/client/lag.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { go, href, route } from '../../../console/app/client/router.ts';
import { counted, formatDuration } from '../../../console/app/ui/data.tsx';
import { Field, Form } from '../../../console/app/ui/forms.tsx';
import { Await, Card, Empty, Page } from '../../../console/app/ui/page.tsx';

const MOST = 100;

function Freshness(): JSX.Element {
  const { value, error } = useLag();
  const behind = value?.search?.lag_seconds;
  if (behind === undefined) return <span>{error || value ? 'How far behind the index is, is not known.' : ' '}</span>;
  return <span>{behind < 1 ? 'The index is up to date.' : `The index is ${formatDuration(behind)} behind.`}</span>;
}

function Results({ search, round }: { search: string; round: number }): JSX.Element {
  const found = useLoad(() => query({ search, kinds: [...MESSAGE_KINDS, Kind.edit], limit: MOST }), [search, round]);
  const list = ({ events }: { events: NostrEvent[] }): JSX.Element => (
    <Card title={events.length === MOST ? `The best ${MOST} results` : counted(events.length, 'result')}>
      {events.length === 0 && <Empty title="Nothing matches">Search looks for whole words.</Empty>}
      {events.map((event) => {
        const channel = tagValue(event, 'h');
        return (
          <Post key={event.id} event={event}>
            {channel && <a href={href(['channels', channel], { at: event.id })}>Open in {nameIn(channel)}</a>}
          </Post>
        );
      })}
    </Card>
  );
  return <Await for={found}>{list}</Await>;
}

export function Search(): JSX.Element {
  const search = route.value.query.get('q') ?? '';
  const [round, setRound] = useState(0);
  const submit = ({ q }: Record<string, string>): void =>
    q === search ? setRound(round + 1) : go(href(['search'], { q }));
  return (
    <Page title="Search" lead={<Freshness />}>
      <Form submit="Search" onSubmit={submit} inline>
        <Field label="Words" name="q" type="search" initial={search} placeholder='"a phrase" -without' required />
      </Form>
      {search ? <Results search={search} round={round} /> : <Empty title="Search every message that you may read" />}
    </Page>
  );
}
