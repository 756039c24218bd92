import type { JSX } from 'preact';
import { manage, type Result } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { Copy } from '../../../console/app/ui/data.tsx';
import { EditForm } from '../../../console/app/ui/edit-form.tsx';
import { Button, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Badge, Card, Empty, Notice, Page } from '../../../console/app/ui/page.tsx';
import { WithKey } from '../../../console/app/visitor/sign-in.tsx';
import { fetchOffer } from './offers.ts';
import { goToIssuer } from './oidc.tsx';

const HOUR_SECONDS = 3600;

export function StaffSignIn(): JSX.Element {
  const steps = ({ issuer }: { issuer?: string }): JSX.Element => {
    if (!issuer) return <Empty title="This community has no staff sign-in." />;
    const lead = 'It becomes a member for a time. Sign in again to extend that.';
    return <WithKey lead={lead} submit={`Sign in at ${issuer}`} onSubmit={() => goToIssuer('staff')} />;
  };
  return (
    <Page title="Staff sign-in" lead="Choose a key, then sign in with your work account." layout="narrow">
      <Await for={useLoad(fetchOffer)}>{steps}</Await>
    </Page>
  );
}

function valuesOf(now: Result<'getstaffissuer'>): Values {
  const { issuer = '', clientId = '', allow = [], ttlSeconds = 24 * HOUR_SECONDS } = now ?? {};
  return { issuer, clientId, clientSecret: '', allow: allow.join('\n'), hours: String(ttlSeconds / HOUR_SECONDS) };
}

export function StaffSettings(): JSX.Element {
  const kept = useMethod('getstaffissuer');
  const save = async (changed: Values, stored: Values): Promise<void> => {
    const { issuer, clientId, clientSecret, allow, hours } = { ...stored, ...changed };
    await kept.change('setstaffissuer', {
      issuer,
      clientId,
      clientSecret: clientSecret || undefined,
      allow: allow.split(/[\s,;]+/).filter(Boolean),
      ttlSeconds: Math.round(Number(hours) * HOUR_SECONDS),
    });
    await fetchOffer();
  };
  const remove = (): Promise<unknown> => kept.change('removestaffissuer').then(fetchOffer);
  const turnOff = (
    <Danger verb="Turn off" what="staff sign-in" submit="Turn it off" run={remove}>
      Those who have signed in stay members until their time is up.
    </Danger>
  );
  const form = (now: Result<'getstaffissuer'>): JSX.Element => (
    <Card
      title="Issuer"
      actions={
        <>
          <Badge tone={now?.inForce ? 'good' : 'plain'}>{now?.inForce ? 'On' : 'Off'}</Badge>
          {now && turnOff}
        </>
      }
    >
      {now?.inForce === false && (
        <Notice tone="warn">
          <span>The key that set this up can no longer admit people.</span>
          <Button onClick={() => save({}, valuesOf(now))}>Turn it on again</Button>
        </Notice>
      )}
      <EditForm
        submit="Save"
        stored={valuesOf(now)}
        fetch={async () => valuesOf(await manage('getstaffissuer'))}
        save={save}
      >
        <Field
          label="Issuer URL"
          name="issuer"
          initial={now?.issuer}
          placeholder="https://accounts.example.com"
          required
        />
        <div class="fields">
          <Field label="Client ID" name="clientId" initial={now?.clientId} required />
          <Field
            label="Client secret"
            name="clientSecret"
            type="password"
            placeholder={now?.hasSecret ? 'Unchanged' : undefined}
          />
        </div>
        <Field
          label="Who may sign in"
          name="allow"
          rows={2}
          initial={now?.allow.join('\n')}
          hint="Email addresses, domains such as @example.com, or * for all whom the issuer lets in."
          required
        />
        <Field
          label="Hours that a sign-in lasts"
          name="hours"
          type="number"
          step="any"
          min={0.01}
          max={2160}
          initial={String(now ? now.ttlSeconds / HOUR_SECONDS : 24)}
          required
        />
      </EditForm>
    </Card>
  );
  return (
    <Page title="Single sign-on" lead="Admit your staff by OpenID Connect, as members for a time.">
      <Card title="Redirect URI" lead="Register a web client at your issuer, with this address.">
        <Copy label="Redirect URI" text={`${location.origin}/oidc/callback`} />
      </Card>
      <Await for={kept}>{form}</Await>
    </Page>
  );
}
