import { Fragment, type JSX } from 'preact';
import { useState } from 'preact/hooks';
import { refresh } from '../../../console/app/client/community.ts';
import { manage, signed } from '../../../console/app/client/http.ts';
import { type Loaded, useLoad } from '../../../console/app/client/load.ts';
import { go } from '../../../console/app/client/router.ts';
import { me } from '../../../console/app/client/session.ts';
import { Copy, counted, formatBytes, Table, Time } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Await, Badge, Card, Notice, Page } from '../../../console/app/ui/page.tsx';
import { PersonField } from '../../../console/app/ui/people.tsx';
import type { ShownCommunity } from '../communities.ts';

export interface HostedCommunity extends Loaded<ShownCommunity> {
  change(method: string, path: string, input?: object): Promise<void>;
}

interface Props {
  community: ShownCommunity;
  hosted: HostedCommunity;
  /** Called once the key no longer owns it, or it is erased. */
  left(): unknown;
  /** The page is at the community's own address. */
  inside?: boolean;
}

/** Every change answers with the community as it is afterwards. */
export function useCommunity(base: string): HostedCommunity {
  const loaded = useLoad(() => signed<ShownCommunity>('GET', base), [base, me.value]);
  const [changed, setChanged] = useState<ShownCommunity>();
  return {
    ...loaded,
    value: changed ?? loaded.value,
    change: async (method, path, input) => setChanged(await signed<ShownCommunity>(method, base + path, input)),
  };
}

export function State({ of: { state, full } }: { of: ShownCommunity }): JSX.Element {
  if (state !== 'active') return <Badge tone="bad">{state === 'deleted' ? 'Closed' : 'Suspended'}</Badge>;
  return full ? <Badge tone="warn">Full</Badge> : <Badge tone="good">Running</Badge>;
}

function Usage({ community }: Props): JSX.Element {
  const { usage, ceilings, full } = community;
  const ceiling = ceilings.storedMb ? ` of ${formatBytes(ceilings.storedMb * 2 ** 20)}` : '';
  const parts = [
    `${counted(usage.events, 'event')} (${formatBytes(usage.eventBytes)})`,
    `${formatBytes(usage.mediaBytes)} of uploads`,
    `${formatBytes(usage.gitBytes)} of repositories`,
  ];
  return (
    <Card title="Usage" lead={`${formatBytes(usage.storedBytes)}${ceiling} stored`} actions={<State of={community} />}>
      <p>
        {counted(usage.members, 'member')}, {parts.join(', ')}.
      </p>
      {full && (
        <Notice tone="warn">Nothing new is stored until you delete something, or the operator gives more room.</Notice>
      )}
    </Card>
  );
}

function Domains({ community: { hosts, domains, lapsing, proof, host }, hosted }: Props): JSX.Element {
  const path = (domain: string): string => `/domains/${encodeURIComponent(domain)}`;
  const add = (
    <Ask button="Add a domain" submit="Check and add" onSubmit={({ domain }) => hosted.change('PUT', path(domain))}>
      <Field label="Domain" name="domain" placeholder="relay.example.com" required />
      <p>
        First point it at <code>{host}</code> with a CNAME record, and make a TXT record at <code>{proof.label}</code>{' '}
        under it with this value. Keep both.
      </p>
      <Copy label="TXT value" text={proof.value} />
    </Ask>
  );
  return (
    <Card title="Addresses" lead="Each leads to the same community." actions={add}>
      {Object.entries(lapsing).map(([domain, ends]) => (
        <Fragment key={domain}>
          <Notice tone="warn">
            <span>
              The TXT record at <code>{`${proof.label}.${domain}`}</code> is gone. Put it back with the value below, or
              the domain is removed on <Time at={ends} />.
            </span>
            <Button onClick={() => hosted.change('PUT', path(domain))}>Check again</Button>
          </Notice>
          <Copy label={`TXT value for ${domain}`} text={proof.value} />
        </Fragment>
      ))}
      <Table
        rows={hosts}
        keyOf={String}
        columns={{
          Host: String,
          Actions: (each) =>
            domains.includes(each) && (
              <Danger verb="Remove" what={each} run={() => hosted.change('DELETE', path(each))}>
                Clients and NIP-05 names that use it stop working.
              </Danger>
            ),
        }}
      />
    </Card>
  );
}

const addressTyped = (text: string) => ({ noun: 'address', text, clean: (typed: string) => typed.toLowerCase() });

function Ownership({ community: { host }, hosted, left, inside }: Props): JSX.Element {
  // A mistyped key would leave nobody to give it back, so it must be a member's, or have an npub's checksum.
  const handOver = async ({ to, keep }: Values): Promise<void> => {
    if (inside && (await manage('can', to, 'write')).class !== 'member')
      throw new Error('The new owner has to be a member, which shows that their key works. Invite them first.');
    if (!inside && !/^(nostr:)?npub1/i.test(to))
      throw new Error("Give the new owner's key as an npub, from their account page.");
    await hosted.change('POST', '/owner', { to, keep });
    await left();
  };
  return (
    <Card title="Ownership" lead="Give the community to another key, or close it.">
      <div class="row">
        <Ask button="Hand over" title={`Hand over ${host}?`} submit="Hand it over" tone="danger" onSubmit={handOver}>
          <p>
            Only they can give it back. Staff sign-in passes to them. Your invites work on only if you stay an admin.
          </p>
          {inside ? (
            <PersonField label="The new owner" name="to" />
          ) : (
            <Field label="The new owner's public key" name="to" placeholder="npub1…" required />
          )}
          <Field
            label="You become"
            name="keep"
            options={[
              ['admin', 'An admin'],
              ['member', 'A member'],
              ['removed', 'An outsider'],
            ]}
          />
        </Ask>
        <Danger
          verb="Close"
          what={host}
          typing={addressTyped(host)}
          run={() => hosted.change('DELETE', '').then(() => inside && go('#/closed'))}
        >
          Everyone is disconnected. You can reopen it during a grace period, after which all of it is erased.
        </Danger>
      </div>
    </Card>
  );
}

export function Closed({ community: { host, eraseAt }, hosted, left }: Props): JSX.Element {
  return (
    <Card
      title="This community is closed"
      lead={
        <>
          It will be erased on <Time at={eraseAt as string} />.
        </>
      }
    >
      <div class="row">
        <Button tone="primary" onClick={() => hosted.change('POST', '/resume')}>
          Reopen
        </Button>
        <Danger
          verb="Erase"
          what={host}
          typing={addressTyped(host)}
          run={() => hosted.change('DELETE', '?now=true').then(left)}
        >
          Every event, upload and repository goes for good, and anyone can then claim the name.
        </Danger>
      </div>
    </Card>
  );
}

export function Management(props: Props): JSX.Element {
  const { state, closedBy } = props.community;
  if (closedBy) return <Closed {...props} />;
  return (
    <>
      {state !== 'active' && <Notice tone="bad">Only the operator can bring this community back.</Notice>}
      <Usage {...props} />
      {state === 'active' && <Domains {...props} />}
      {state === 'active' && <Ownership {...props} />}
    </>
  );
}

/** The same at the community's own address. */
export function Hosted(): JSX.Element {
  const hosted = useCommunity('/api/community');
  const left = async (): Promise<void> => {
    go('#/');
    await refresh();
  };
  return (
    <Page title="Hosting" lead="Storage, addresses and ownership.">
      <Await for={hosted}>
        {(community) => <Management community={community} hosted={hosted} left={left} inside />}
      </Await>
    </Page>
  );
}
