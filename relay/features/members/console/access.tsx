import { Fragment, type JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { nameIn, optionsOf, useChannels } from '../../../console/app/client/channels.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { go, href, route } from '../../../console/app/client/router.ts';
import { Person, Table, Time, usePaged } from '../../../console/app/ui/data.tsx';
import { dateOf, fieldDate } from '../../../console/app/ui/fields.tsx';
import { Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { End, Reason, useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Badge, Card, Empty, Notice, Page } from '../../../console/app/ui/page.tsx';
import { PersonField } from '../../../console/app/ui/people.tsx';
import type { ShownGrant } from '../explain.ts';
import { type Span, tracksOf } from './spans.ts';

interface Props {
  grants: ShownGrant[];
  /** The date that was asked about, in milliseconds. */
  marked: number | undefined;
  whyOf(key: string): string;
}

function describe({ grant, from, to }: Span): string {
  const end = Number.isFinite(to) ? ` to ${new Date(to).toLocaleString()}` : '';
  return `${grant.role} from ${new Date(from).toLocaleString()}${end}`;
}

function TimeLine({ grants, marked, whyOf }: Props): JSX.Element {
  const [tracks, more] = usePaged(useMemo(() => tracksOf(grants), [grants]));
  if (tracks.length === 0) return <Empty title="No grants yet" />;
  const now = Date.now();
  const moments = tracks.flatMap(({ spans }) => spans.flatMap(({ from, to }) => [from, to])).filter(Number.isFinite);
  const first = Math.min(...moments, marked ?? now);
  const last = first + (Math.max(...moments, marked ?? now, now) - first) * 1.15;
  const at = (time: number): number => (100 * (Math.min(time, last) - first)) / (last - first);
  return (
    <div class="lanes" style={{ '--mark': `${at(marked ?? now)}%` }}>
      <span />
      <footer>
        <Time at={first / 1000} />
        <Time at={last / 1000} />
      </footer>
      {tracks.map(({ subject, channel, spans }) => (
        <Fragment key={`${subject} ${channel}`}>
          <span>
            <a href={whyOf(subject)}>{nameOf(subject)}</a> <small>{channel && nameIn(channel)}</small>
          </span>
          <div class="lane">
            {spans.map((span) => (
              <span
                key={span.grant.row}
                role="img"
                aria-label={describe(span)}
                title={describe(span)}
                data-role={span.grant.role}
                style={{ left: `${at(span.from)}%`, width: `${at(span.to) - at(span.from)}%` }}
              >
                {span.grant.role}
              </span>
            ))}
          </div>
        </Fragment>
      ))}
      {more}
    </div>
  );
}

/** It is kept in the address, so an answer can be passed on as a link. */
interface Question {
  action: 'read' | 'write';
  channel?: string;
  key?: string;
  asOf?: string;
}

const ACTIONS = [
  ['read', 'read'],
  ['write', 'write'],
] as const;

const actionOf = ({ action }: Values): Question['action'] => (action === 'write' ? action : 'read');
const linkTo = (question: Question): string => href(['access'], { ...question });

function matter({ action, channel, asOf }: Question): string {
  const date = asOf && new Date(asOf).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
  const where = channel ? nameIn(channel) : 'the community';
  return `${action === 'write' ? 'write in' : 'read'} ${where} ${date ? `on ${date}` : 'now'}`;
}

const modal = ({ asOf }: Question): string => (asOf && Date.parse(asOf) < Date.now() ? 'could' : 'can');

function Who({ question }: { question: Question }): JSX.Element {
  const { action, channel, asOf } = question;
  const answer = useMethod('who', action, channel, { asOf });
  return (
    <Card
      title={`Who ${modal(question)} ${matter(question)}`}
      actions={channel && <a href={href(['channel', channel])}>Manage its members</a>}
    >
      <Await for={answer}>
        {({ anyone, keys }) => (
          <>
            {anyone && <Notice tone="warn">Anyone at all, with or without a grant.</Notice>}
            <Table
              rows={keys}
              keyOf={({ key }) => key as string}
              none="No key with a grant"
              columns={{
                Person: ({ key }) => <Person of={key as string} />,
                Because: ({ reason }) => reason,
                Grant: ({ grant }) =>
                  grant && <Reason text={`${grant.role}${grant.justification && `: ${grant.justification}`}`} />,
                Actions: ({ key }) => (
                  <a class="button" href={linkTo({ ...question, key: key as string })}>
                    Why?
                  </a>
                ),
              }}
            />
          </>
        )}
      </Await>
    </Card>
  );
}

function Why({ of: key, question }: { of: string; question: Question }): JSX.Element {
  const { action, channel, asOf } = question;
  const answer = useMethod('why', key, action, channel, { asOf });
  return (
    <Card title="Why" actions={<a href={linkTo({ ...question, key: undefined })}>Show everyone</a>}>
      <Await for={answer}>
        {({ key, allowed, reason, grant, rows }) => (
          <>
            <Notice tone={allowed ? 'good' : 'warn'}>
              {`${nameOf(key as string)} ${modal(question)}${allowed ? '' : ' not'} ${matter(question)}: ${reason}.`.replace(
                ' can not ',
                ' cannot ',
              )}
            </Notice>
            <Table
              rows={rows}
              keyOf={({ row }) => row}
              none="The key had no grant there by then"
              columns={{
                Row: ({ role, row }) => (
                  <>
                    {role} {row === grant?.row && <Badge tone="good">decides</Badge>}
                  </>
                ),
                In: (row) => (row.channel ? nameIn(row.channel) : 'The community'),
                By: ({ granter }) => <Person of={granter} />,
                Reason: ({ justification }) => <Reason text={justification} />,
                Since: ({ since }) => <Time at={since} />,
                Until: ({ until }) => <End at={until} />,
              }}
            />
          </>
        )}
      </Await>
    </Card>
  );
}

export function Access(): JSX.Element {
  const given = Object.fromEntries(route.value.query);
  const question: Question = { ...given, action: actionOf(given) };
  const { action, channel, key, asOf } = question;
  const [round, setRound] = useState(0);
  const ask = (values: Values): void => {
    setRound(round + 1);
    go(linkTo({ ...values, action: actionOf(values), asOf: dateOf(values.asOf) }));
  };
  const channels = useChannels().value;
  const grants = useMethod('listgrants', { all: true });
  // Staff cannot find a hidden channel that they are not in, but its grants name it.
  const named = [channel, ...(grants.value ?? []).map((grant) => grant.channel)];
  const places = new Map([...named.flatMap((id) => (id ? [[id, `#${id}`] as const] : [])), ...optionsOf(channels)]);
  const bearing = useMemo(
    () => grants.value?.filter((grant) => !channel || [null, channel].includes(grant.channel)),
    [grants.value, channel],
  );
  return (
    <Page title="Access" lead="Who can read this, and why? The relay answers with the code that enforces it.">
      <Form key={JSON.stringify(question)} submit="Ask" inline onSubmit={ask}>
        <Field label="Action" name="action" options={ACTIONS} initial={action} />
        <Field label="Place" name="channel" options={[['', 'The community'], ...places]} initial={channel} />
        <Field label="Date, if not now" name="asOf" type="datetime-local" step={1} initial={fieldDate(asOf)} />
        <PersonField label="Person, if not everyone" initial={key} optional />
      </Form>
      {key ? <Why key={round} of={key} question={question} /> : <Who key={round} question={question} />}
      <Card title="Grants over time" lead="The line marks the date that you asked about.">
        <Await for={{ ...grants, value: bearing }}>
          {(rows) => (
            <TimeLine
              grants={rows}
              marked={Date.parse(asOf ?? '') || undefined}
              whyOf={(subject) => linkTo({ ...question, key: subject })}
            />
          )}
        </Await>
      </Card>
    </Page>
  );
}
