import type { JSX } from 'preact';
import { signed } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { href } from '../../../console/app/client/router.ts';
import { me, signsSilently } from '../../../console/app/client/session.ts';
import { counted, formatBytes, formatDuration, formatNumber, Table } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Await, Badge, Card, Page, Status } from '../../../console/app/ui/page.tsx';
import { MODE_OPTIONS } from '../../../console/app/visitor/home.tsx';
import { Approval, SignIn } from '../../../console/app/visitor/sign-in.tsx';
import { SignOut } from '../../../console/app/visitor/sign-out.tsx';
import type { ShownCommunity } from '../communities.ts';
import type { Health } from '../health.ts';
import { State } from './manage.tsx';
import { COMMUNITIES, listOwned } from './register.tsx';

const percent = (share: number): string => `${Math.round(100 * share)}%`;

function Deployment({ health }: { health: Health }): JSX.Element {
  const { version, readiness, pods, shards, consumers, budget } = health;
  const well = readiness.text === 'ok';
  return (
    <div class="columns">
      <Card
        title="Health"
        actions={
          <Badge tone={well ? 'good' : readiness.ready ? 'warn' : 'bad'}>{well ? 'Healthy' : 'Needs a look'}</Badge>
        }
      >
        {!well && <p class="failure">{readiness.text}</p>}
        <p>
          Meridian {version} runs on {counted(pods, 'pod')}, and {shards.answering} of {counted(shards.all, 'shard')}{' '}
          {shards.answering === 1 ? 'answers' : 'answer'}. On this pod, clients hold {formatBytes(budget.memory.used)}{' '}
          of {formatBytes(budget.memory.capacity)}.
        </p>
        <Table
          rows={budget.communities}
          none="This pod is idle"
          columns={{
            Busiest: ({ name }) => name,
            Memory: ({ bytes }) => formatBytes(bytes),
            Thread: ({ thread }) => percent(thread),
          }}
        />
      </Card>
      <Card title="Consumers" lead="How far behind the log each is, in the community where that is furthest.">
        <Table
          rows={consumers}
          columns={{
            Name: ({ consumer }) => consumer,
            State: ({ state, error }) => (
              <>
                <Status of={state} /> {error}
              </>
            ),
            Lag: ({ lagSeconds }) => formatDuration(lagSeconds),
          }}
        />
      </Card>
    </div>
  );
}

function Communities(): JSX.Element {
  const communities = useLoad(listOwned);
  const post = (path: string, input?: object): Promise<void> =>
    signed('POST', COMMUNITIES + path, input).then(communities.reload);
  const create = (
    <Ask button="New community" submit="Create it" prominent onSubmit={(values) => post('', values)}>
      <Field label="Name" name="name" hint="The first part of its address." required />
      <Field label="The owner's public key" name="owner" placeholder="npub1…" required />
      <Field label="Who it is for" name="mode" initial="members" options={MODE_OPTIONS} />
    </Ask>
  );
  const actions = ({ host, state, ceilings }: ShownCommunity): JSX.Element => {
    const path = `/${encodeURIComponent(host)}`;
    const setRoom = ({ mb }: Values): Promise<void> => post(`${path}/ceilings`, { storedMb: mb ? Number(mb) : null });
    return (
      <>
        <Ask button="Storage" title={`Storage for ${host}`} submit="Save" onSubmit={setRoom}>
          <Field
            label="MB at most"
            name="mb"
            type="number"
            min={1}
            initial={String(ceilings.storedMb ?? '')}
            hint="Empty for no ceiling."
          />
        </Ask>
        {state === 'active' ? (
          <Danger verb="Suspend" what={host} run={() => post(`${path}/suspend`)}>
            Everyone is disconnected. Nothing is erased, and only you can resume it.
          </Danger>
        ) : (
          <Button onClick={() => post(`${path}/resume`)}>Resume</Button>
        )}
      </>
    );
  };
  const largestFirst = communities.value?.toSorted((a, b) => b.usage.storedBytes - a.usage.storedBytes);
  const stored = largestFirst?.reduce((sum, { usage }) => sum + usage.storedBytes, 0) ?? 0;
  return (
    <Listing
      title="Communities"
      lead={
        largestFirst &&
        `${counted(largestFirst.length, 'community', 'communities')}, with ${formatBytes(stored)} stored.`
      }
      actions={create}
      of={{ ...communities, value: largestFirst }}
      none="There are none yet"
      columns={{
        Address: ({ host }) => <a href={href(['register', host])}>{host}</a>,
        State: (community) => <State of={community} />,
        Members: ({ usage }) => formatNumber(usage.members),
        Events: ({ usage }) => formatNumber(usage.events),
        Stored: ({ usage, ceilings: { storedMb } }) =>
          formatBytes(usage.storedBytes) + (storedMb ? ` of ${formatBytes(storedMb * 2 ** 20)}` : ''),
        Actions: actions,
      }}
    />
  );
}

function Dashboard(): JSX.Element {
  const health = useLoad(() => signed<Health>('GET', '/api/hosting/health'), [], signsSilently() ? 5000 : 60_000);
  return (
    <Await for={health}>
      {(value) => (
        <>
          <Deployment health={value} />
          <Communities />
        </>
      )}
    </Await>
  );
}

/** At the hosting host, for the keys in MERIDIAN_HOSTING_OPERATORS. */
export function Operator(): JSX.Element {
  return (
    <Page
      title="Operator"
      lead="Every community of this deployment."
      layout={me.value ? undefined : 'narrow'}
      actions={me.value && <SignOut />}
    >
      <Approval />
      {me.value ? <Dashboard key={me.value} /> : <SignIn />}
    </Page>
  );
}
