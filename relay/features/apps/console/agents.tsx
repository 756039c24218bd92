import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { isEphemeral, Kind, MESSAGE_KINDS } from '../../../../schema/kinds.ts';
import { type Channel, nameIn, useChannels } from '../../../console/app/client/channels.ts';
import { may } from '../../../console/app/client/community.ts';
import { manage, type Result } from '../../../console/app/client/http.ts';
import { useEvents } from '../../../console/app/client/load.ts';
import { nameOf, profileOf } from '../../../console/app/client/profiles.ts';
import { me } from '../../../console/app/client/session.ts';
import { Copy, Person, Time } from '../../../console/app/ui/data.tsx';
import { dateOf, kindsOf, Terms } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing, type Managed, Reason, useMethod } from '../../../console/app/ui/listing.tsx';
import { Badge, Card, Page } from '../../../console/app/ui/page.tsx';
import { PersonField } from '../../../console/app/ui/people.tsx';
import { describeAccess } from '../describe.ts';
import { AccessFields, accessOf } from './access-fields.tsx';

type Agent = Result<'listagents'>[number];

interface Part {
  agents: Managed<'listagents'>;
  channels: Channel[] | undefined;
}

/** A profile, messages, reactions, typing and edits. */
const USUAL_KINDS = '0, 7, 9, 20002, 40003';

function KindsField({ initial }: { initial?: string }): JSX.Element {
  const hint = '0 is its profile, 7 a reaction, 9 a message, 20002 typing and 40003 an edit. Empty for none.';
  return <Field label="Kinds that it writes" name="writes" initial={initial} hint={hint} />;
}

function Access({ of }: { of: Agent }): JSX.Element {
  const also = of.access ? [] : of.privateChannels.map(nameIn);
  return (
    <div>
      <div>
        {[describeAccess(of, nameIn), ...also].join(', ')} {!of.access && <Badge tone="warn">not confined</Badge>}
      </div>
      <div class="muted">Writes kinds: {of.kinds?.join(', ') || 'none'}</div>
      <div class="muted">Tools: {toolsOf(of.subject) || 'none named'}</div>
      {of.withinOwner && <div class="muted">Never more than its owner</div>}
      {of.until && (
        <div class="muted">
          Until <Time at={of.until} />
        </div>
      )}
    </div>
  );
}

function Actions({ agents, channels, of }: Part & { of: Agent }): JSX.Element {
  const { subject, state, owner } = of;
  const save = (values: Values): Promise<unknown> =>
    agents.change('setagent', subject, { access: accessOf(values), kinds: kindsOf(values.writes) });
  const remove = (): Promise<unknown> => agents.change('revokegrant', subject);
  const name = nameOf(subject);
  return (
    <>
      {state === 'stopped' ? (
        <Button onClick={() => agents.change('resumeagent', subject)}>Resume</Button>
      ) : (
        <Button tone="danger" onClick={() => agents.change('stopagent', subject)}>
          Stop
        </Button>
      )}
      {of.changeable && (
        <Ask button="Change" title={`The access of ${name}`} submit="Save" onSubmit={save}>
          <AccessFields channels={channels} initial={of.access} />
          <KindsField initial={of.kinds?.join(', ')} />
        </Ask>
      )}
      {(may('manage') || owner === me.value) && (
        <Danger verb="Remove" what={name} submit="Remove now" run={remove}>
          It loses its grant and its channels at once. To keep them for later, stop it instead.
        </Danger>
      )}
    </>
  );
}

function InstallApp({ agents, channels }: Part): JSX.Element {
  const install = (values: Values): Promise<unknown> => {
    const { key, reads, writes, until, justification } = values;
    const interest = reads ? { kinds: kindsOf(reads) } : {};
    const terms = { interest, access: accessOf(values), kinds: kindsOf(writes), until: dateOf(until), justification };
    return agents.change('installapp', key, terms);
  };
  return (
    <Ask button="Install an app" submit="Install" onSubmit={install}>
      <PersonField label="The app's public key" />
      <AccessFields channels={channels} />
      <Field label="Kinds that it follows" name="reads" placeholder="9, 7" hint="Empty for all that it may read." />
      <KindsField />
      <Terms />
    </Ask>
  );
}

export function Agents(): JSX.Element {
  const part = { agents: useMethod('listagents'), channels: useChannels().value };
  const { agents, channels } = part;
  const [code, setCode] = useState<string>();
  const [chosen, choose] = useState<string>();
  const invite = async (values: Values): Promise<void> => {
    const terms = { class: 'agent', access: accessOf(values), kinds: kindsOf(values.writes), max_uses: 1 } as const;
    setCode((await manage('createinvite', terms)).code);
  };
  const adding = (
    <>
      {may('manage') && <InstallApp {...part} />}
      <Ask
        button="Add an agent"
        title="Add an agent of your own"
        submit="Create its invite"
        prominent
        onSubmit={invite}
      >
        <AccessFields channels={channels} />
        <KindsField initial={USUAL_KINDS} />
      </Ask>
    </>
  );
  const shown = agents.value?.find(({ subject }) => subject === chosen) ?? agents.value?.[0];
  return (
    <Page title="Agents" lead="The programs that take part here, and what each may do." actions={adding}>
      {code && (
        <Card
          title="The agent's invite"
          lead="It is shown once. A key becomes your agent by using it, within three days."
        >
          <Copy label="Invite link" text={`${location.origin}/#/invite/${code}`} />
          <p>
            Start the agent with <code>meridian agent --invite LINK -- COMMAND</code>.
          </p>
        </Card>
      )}
      <Listing
        title={may('moderate') ? 'Agents and apps' : 'Your agents'}
        lead="The relay enforces channels and kinds. Tools are what a program says of itself."
        of={agents}
        none="No agents yet"
        keyOf={({ subject }) => subject}
        columns={{
          Program: ({ subject }) => <Person of={subject} />,
          Owner: ({ owner }) => (owner ? <Person of={owner} /> : 'An app'),
          State: ({ state }) => <Badge tone={state === 'active' ? 'good' : 'warn'}>{state}</Badge>,
          Access: (agent) => <Access of={agent} />,
          Actions: (agent) => (
            <>
              <Button pressed={agent === shown} onClick={() => choose(agent.subject)}>
                Acts
              </Button>
              <Actions {...part} of={agent} />
            </>
          ),
        }}
      />
      {shown && <Acts key={shown.subject} of={shown.subject} />}
    </Page>
  );
}

const MOST_ACTS = 20;
const MOST_TOOLS = 50;

const DEEDS: Record<number, string> = {
  [Kind.profile]: 'Changed its profile',
  [Kind.deletion]: 'Deleted',
  [Kind.reaction]: 'Reacted',
  [Kind.edit]: 'Edited',
};

const deedOf = ({ kind }: NostrEvent): string =>
  DEEDS[kind] ?? (MESSAGE_KINDS.has(kind) ? 'Posted' : `Wrote kind ${kind}`);
const isText = ({ kind }: NostrEvent): boolean =>
  MESSAGE_KINDS.has(kind) || kind === Kind.edit || kind === Kind.reaction;

/** What a program says of itself in its profile. The relay enforces its channels and kinds, and cannot check this. */
function toolsOf(key: string): string {
  const { tools } = profileOf(key)?.fields ?? {};
  const names = Array.isArray(tools) ? tools.filter((name) => typeof name === 'string') : [];
  return names.slice(0, MOST_TOOLS).join(', ');
}

/** Its newest events, as far as the reader may read them. */
function Acts({ of }: { of: string }): JSX.Element {
  const acts = useEvents([{ authors: [of], limit: MOST_ACTS }]);
  const newest = (events: NostrEvent[]): NostrEvent[] =>
    events
      .filter(({ kind }) => !isEphemeral(kind))
      .sort((a, b) => b.created_at - a.created_at)
      .slice(0, MOST_ACTS);
  return (
    <Listing
      title="Recent acts"
      lead={`By ${nameOf(of)}, in the channels that you may read.`}
      of={{ ...acts, value: acts.value && newest(acts.value) }}
      none="Nothing that you may read"
      columns={{
        When: ({ created_at }) => <Time at={created_at} brief />,
        Did: deedOf,
        In: (event) => {
          const id = tagValue(event, 'h');
          return id === undefined ? 'The community' : nameIn(id);
        },
        Text: (event) => isText(event) && <Reason text={event.content} />,
      }}
    />
  );
}
