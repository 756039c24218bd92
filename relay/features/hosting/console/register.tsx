import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { request, signed } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { shortKey } from '../../../console/app/client/profiles.ts';
import { go, href, route } from '../../../console/app/client/router.ts';
import { identity, me } from '../../../console/app/client/session.ts';
import { backupOf } from '../../../console/app/client/signers.ts';
import { Copy, formatBytes } from '../../../console/app/ui/data.tsx';
import { Button, Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Await, Card, Notice, Page } from '../../../console/app/ui/page.tsx';
import { MODE_OPTIONS } from '../../../console/app/visitor/home.tsx';
import { Approval, SignIn } from '../../../console/app/visitor/sign-in.tsx';
import { SignOut } from '../../../console/app/visitor/sign-out.tsx';
import type { Offer, ShownAccount } from '../api.ts';
import type { ShownCommunity } from '../communities.ts';
import { type HostedCommunity, Management, State, useCommunity } from './manage.tsx';
import { currentSession, endSession, goToIssuer, post } from './oidc.tsx';

export const COMMUNITIES = '/api/hosting/communities';

function Claim({ offer, session, leave }: { offer: Offer; session: string; leave(): void }): JSX.Element {
  const account = useLoad(() => post<ShownAccount>('/api/hosting/account', { session }));
  const claim = async (values: Values): Promise<void> => {
    const { host } = await signed<ShownCommunity>('POST', COMMUNITIES, { ...values, session });
    go(href(['register', host]));
  };
  const { email = 'your account', hosts = [], quota } = account.value ?? {};
  return (
    <Card
      title={me.value ? 'Claim a name' : 'Your account'}
      lead={account.value && `Signed in as ${email}, with ${hosts.length} of ${quota} communities.`}
      actions={<Button onClick={leave}>Sign out</Button>}
    >
      <Await for={account}>
        {() =>
          me.value ? (
            <Form submit="Create the community" onSubmit={claim}>
              <Field label="Name" name="name" hint={`Its address will be NAME.${offer.domain}.`} required />
              <Field label="Title" name="title" hint="What visitors see. You can change it later." />
              <Field label="Who it is for" name="mode" initial="members" options={MODE_OPTIONS} />
            </Form>
          ) : (
            <p>Next, choose the key that will own your community.</p>
          )
        }
      </Await>
    </Card>
  );
}

export async function listOwned(after = 0): Promise<ShownCommunity[]> {
  const page = await signed<{ communities: ShownCommunity[]; next?: number }>('GET', `${COMMUNITIES}?after=${after}`);
  return page.next ? [...page.communities, ...(await listOwned(page.next))] : page.communities;
}

function Owned({ owner }: { owner: string }): JSX.Element {
  return (
    <Listing
      title="Your communities"
      lead={`Of the key ${shortKey(owner)}`}
      actions={<SignOut label="Use another key" />}
      of={useLoad(listOwned, [owner])}
      none="This key owns none yet."
      columns={{
        Address: ({ host }) => <a href={href(['register', host])}>{host}</a>,
        State: (community) => <State of={community} />,
        Stored: ({ usage }) => formatBytes(usage.storedBytes),
      }}
    />
  );
}

/** A key in the browser belongs to one origin, so its holder has to carry it to the community's. */
function Entrance({ url }: ShownCommunity): JSX.Element {
  const self = identity.value;
  const name = self?.type === 'browser' && self.name;
  const page = name ? href(['welcome'], { name }) : '#/signin';
  return (
    <Card title="Your community is running">
      <Copy label="Relay address" text={url.replace(/^http/, 'ws')} />
      {self?.type === 'browser' ? (
        <>
          <p>
            This browser keeps your key for this page alone. Copy it: your community will ask for it. Keep a copy in a
            safe place too.
          </p>
          <details>
            <summary>Show the secret key</summary>
            <Copy label="Secret key" text={backupOf(self)} />
          </details>
        </>
      ) : (
        <p>Sign in there with the same key as here.</p>
      )}
      <a class="button primary" href={`${url}/${page}`}>
        Open your community
      </a>
    </Card>
  );
}

function Adopt({ community, hosted }: { community: ShownCommunity; hosted: HostedCommunity }): JSX.Element {
  const session = currentSession();
  return (
    <Card
      title="Quota"
      lead={`It counts against the account of ${community.registeredBy?.email ?? 'whoever registered it'}.`}
    >
      <div class="row">
        <Button onClick={() => hosted.change('POST', '/account', { session })}>Count it against mine</Button>
      </div>
    </Card>
  );
}

function One({ host }: { host: string }): JSX.Element {
  const hosted = useCommunity(`${COMMUNITIES}/${encodeURIComponent(host)}`);
  const session = currentSession();
  const account = useLoad(
    async () => session && post<ShownAccount>('/api/hosting/account', { session }),
    [hosted.value],
  );
  const adoptable = account.value && hosted.value?.registeredBy && !account.value.hosts.includes(hosted.value.host);
  return (
    <Page
      title={host}
      layout="narrow"
      actions={
        <a class="button" href="#/register">
          All communities
        </a>
      }
    >
      <Await for={hosted}>
        {(community) => (
          <>
            {community.state === 'active' && community.owners.includes(me.value ?? '') && <Entrance {...community} />}
            {adoptable && <Adopt community={community} hosted={hosted} />}
            <Management community={community} hosted={hosted} left={() => go('#/register')} />
          </>
        )}
      </Await>
    </Page>
  );
}

function Start(): JSX.Element {
  const offer = useLoad(() => request<Offer>('/api/hosting'));
  const [session, setSession] = useState(currentSession);
  const leave = (): void => {
    endSession();
    setSession(undefined);
  };
  const steps = (offered: Offer): JSX.Element => (
    <>
      {!offered.registration && <Notice>New communities here are made by the operator.</Notice>}
      {offered.registration && session && <Claim offer={offered} session={session} leave={leave} />}
      {offered.registration && !session && (
        <Card
          title="Start with your account"
          lead={`Each community gets ${formatBytes(offered.storedMb * 2 ** 20)} of storage.`}
        >
          <div class="row">
            <Button tone="primary" onClick={() => goToIssuer('register')}>
              Sign in to register
            </Button>
          </div>
        </Card>
      )}
      {me.value ? (
        <Owned owner={me.value} />
      ) : session || route.value.query.has('key') ? (
        <SignIn />
      ) : (
        <p>
          Already an owner? <a href="#/register?key">Manage your communities</a>
        </p>
      )}
    </>
  );
  return (
    <Page
      title="Register a community"
      lead={offer.value && `A Nostr relay of your own, under ${offer.value.domain}.`}
      layout="narrow"
    >
      <Await for={offer}>{steps}</Await>
      <small>
        <a href="#/operator">For the operator</a>
      </small>
    </Page>
  );
}

/** The hosting host's page. */
export function Register(): JSX.Element {
  const [host] = route.value.args;
  return (
    <>
      <Approval />
      {host && me.value ? <One key={host} host={host} /> : <Start />}
    </>
  );
}
