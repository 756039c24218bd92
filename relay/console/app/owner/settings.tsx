import type { JSX } from 'preact';
import type { Limits } from '../../../../schema/limits.ts';
import { may, refresh } from '../client/community.ts';
import type { Params, Result } from '../client/http.ts';
import { formatNumber } from '../ui/data.tsx';
import { Field, Form, type Values } from '../ui/forms.tsx';
import { useMethod } from '../ui/listing.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Await } from '../ui/states.tsx';
import { MODE_WORDS } from '../visitor/home.tsx';

const LABELS: Record<keyof Limits, string> = {
  maxMessageBytes: 'Bytes in a message',
  maxContentLength: "Length of an event's content",
  maxTags: 'Tags on an event',
  maxSubscriptions: 'Subscriptions a connection',
  maxFilters: 'Filters a request',
  maxFilterValues: 'Values in a filter',
  maxSubidLength: 'Bytes in a subscription id',
  defaultLimit: 'Events a filter, by default',
  maxLimit: 'Events a filter, at most',
  maxFutureSeconds: 'Seconds dated ahead',
  maxChannelPastSeconds: 'Seconds dated back, in a channel',
  maxChannels: 'Channels',
  maxBlobBytes: 'Bytes in an upload',
  maxImagePixels: 'Pixels in an image',
  maxKeyStorageMb: "MB of one key's uploads",
  maxStorageMb: 'MB of all uploads',
  maxRepositories: 'Repositories',
  maxRepositoryMb: 'MB of a repository',
  maxPushBytes: 'Bytes in a push',
  rateConnections: 'Connections in 10 s',
  rateEvents: 'Events in 10 s',
  rateRequests: 'Requests in 10 s',
  rateBytes: 'Bytes in 10 s',
  rateMediaBytes: 'Bytes of media in 10 s',
  strangersPerHour: 'New keys from one address in an hour',
};
const NAMES = Object.keys(LABELS) as (keyof Limits)[];
const MODES = Object.entries(MODE_WORDS).map(([mode, { label }]) => [mode, label] as const);

export function Settings(): JSX.Element {
  const settings = useMethod('getsettings');
  const save = async (change: Params<'changesettings'>[0]): Promise<void> => {
    await settings.change('changesettings', change);
    await refresh();
  };
  const forms = (shown: Result<'getsettings'>): JSX.Element => {
    const { name, description, contact, hosts, mode, minPow, limits, ceilings } = shown;
    // A limit that was left alone goes on following the operator's.
    const changed = (values: Values): [string, number][] =>
      NAMES.flatMap((each) => (Number(values[each]) === limits[each] ? [] : [[each, Number(values[each])]]));
    return (
      <>
        <div class="columns">
          <Card title="Profile" lead={`Shown to anyone who opens ${hosts[0]}.`}>
            <Form submit="Save the profile" done="Saved." onSubmit={save}>
              <Field label="Name" name="name" initial={name} placeholder={hosts[0]} />
              <Field label="Description" name="description" rows={2} initial={description} />
              <Field label="Contact" name="contact" initial={contact} placeholder="mailto:you@example.com" />
              <Field label="Banner" name="banner" initial={shown.banner} placeholder="https://" />
              <Field
                label="Terms of service"
                name="termsOfService"
                initial={shown.termsOfService}
                placeholder="https://"
              />
              <Field label="Privacy policy" name="privacyPolicy" initial={shown.privacyPolicy} placeholder="https://" />
            </Form>
          </Card>
          <Card title="Admission" lead={MODE_WORDS[mode].meaning}>
            <Form
              submit="Save admission"
              done="Saved."
              onSubmit={(values) => save({ ...values, minPow: Number(values.minPow) })}
            >
              {may('own') && (
                <Field
                  label="Mode"
                  name="mode"
                  options={MODES}
                  initial={mode}
                  hint="Open and Curated let anyone read all history outside private channels."
                />
              )}
              <Field
                label="Proof of work"
                name="minPow"
                type="number"
                initial={String(minPow ?? 0)}
                hint="The zero bits that an event's id needs (NIP-13). This console does no such work."
              />
            </Form>
          </Card>
        </div>
        <Card title="Limits" lead="The operator sets the ceilings. Rates are for one member's key.">
          <Form
            submit="Save the limits"
            done="Saved."
            onSubmit={(values) => save({ limits: Object.fromEntries(changed(values)) })}
          >
            <div class="fields">
              {NAMES.map((each) => (
                <Field
                  key={each}
                  label={LABELS[each]}
                  name={each}
                  type="number"
                  initial={String(limits[each])}
                  hint={`Up to ${formatNumber(ceilings[each])}`}
                  required
                />
              ))}
            </div>
          </Form>
        </Card>
      </>
    );
  };
  return (
    <Page title="Settings" lead="Changes take effect at once, on every pod.">
      <Await for={settings}>{forms}</Await>
    </Page>
  );
}
