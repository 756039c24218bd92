import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Limits } from '../../../../schema/limits.ts';
import { may, refresh } from '../client/community.ts';
import { manage, type Params, type Result } from '../client/http.ts';
import { confirm } from '../ui/confirm.tsx';
import { formatNumber } from '../ui/data.tsx';
import { EditForm } from '../ui/edit-form.tsx';
import { Field, type Values } from '../ui/forms.tsx';
import { useMethod } from '../ui/listing.tsx';
import { Await, Card, Page } from '../ui/page.tsx';
import { MODE_OPTIONS, MODE_WORDS } from '../visitor/home.tsx';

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

type Shown = Result<'getsettings'>;
type Change = Params<'changesettings'>[0];

const TEXTS = ['name', 'description', 'contact', 'banner', 'termsOfService', 'privacyPolicy'] as const;
const OPENNESS = ['members', 'curated', 'open'];

function valuesOf(shown: Shown): Values {
  return Object.fromEntries([
    ['mode', shown.mode],
    ...TEXTS.map((name) => [name, shown[name] ?? '']),
    ['minPow', String(shown.minPow ?? 0)],
    ...NAMES.map((name) => [name, String(shown.limits[name])]),
  ]);
}

/** The other way round, for the fields in `names`. */
function changeOf(values: Values, names: string[]): Change {
  const typed = (name: string): [string, unknown] => [
    name,
    name in LABELS || name === 'minPow' ? Number(values[name]) : values[name],
  ];
  const limits = Object.fromEntries(names.filter((name) => name in LABELS).map(typed));
  return { ...Object.fromEntries(names.filter((name) => !(name in LABELS)).map(typed)), limits };
}

/** The relay names a limit as its API does. */
function withLabels({ message }: Error): never {
  throw new Error(
    NAMES.reduce(
      (text, name) => text.replace(new RegExp(`(limits\\.)?\\b${name}\\b`, 'i'), `“${LABELS[name]}”`),
      message,
    ),
  );
}

/** Asks before what cannot be taken back. */
async function confirmChange({ mode, maxStorageMb }: Values, stored: Values): Promise<void> {
  if (OPENNESS.indexOf(mode) > OPENNESS.indexOf(stored.mode)) {
    const reading =
      stored.mode === 'members' &&
      'Anyone on the internet will be able to read all that was ever posted outside private channels, and to clone the repositories there.';
    const posting = mode === 'open' && 'Anyone will be able to post.';
    await confirm('Open up the community?', [reading, posting].filter(Boolean).join(' '), 'Open it up');
  }
  if (Number(maxStorageMb) < Number(stored.maxStorageMb))
    await confirm(
      `Lower the storage limit to ${maxStorageMb} MB?`,
      'Only the operator can raise it again.',
      'Lower it',
    );
}

function Forms({ shown, reload }: { shown: Shown; reload(): void }): JSX.Element {
  const { hosts, mode, ceilings } = shown;
  const [saved, setSaved] = useState<{ over: Shown; values: Values }>();
  // Until the reload is there, a form that was just saved shows what it saved.
  const stored = saved?.over === shown ? saved.values : valuesOf(shown);
  const form = {
    stored,
    fetch: async () => valuesOf(await manage('getsettings')),
    async save(changed: Values, now: Values): Promise<void> {
      await confirmChange(changed, now);
      const names = Object.keys(changed);
      await manage('changesettings', changeOf(changed, names), changeOf(now, names)).catch(withLabels);
      setSaved({ over: shown, values: { ...now, ...changed } });
      reload();
      await refresh();
    },
  };
  const field = (name: string): { name: string; initial: string } => ({ name, initial: stored[name] });
  return (
    <>
      <div class="columns">
        <Card title="Profile" lead={`Shown to anyone who opens ${hosts[0]}.`}>
          <EditForm submit="Save the profile" {...form}>
            <Field label="Name" {...field('name')} placeholder={hosts[0]} />
            <Field label="Description" {...field('description')} rows={2} />
            <Field label="Contact" {...field('contact')} placeholder="mailto:you@example.com" />
            <Field label="Banner" {...field('banner')} placeholder="https://" />
            <Field label="Terms of service" {...field('termsOfService')} placeholder="https://" />
            <Field label="Privacy policy" {...field('privacyPolicy')} placeholder="https://" />
          </EditForm>
        </Card>
        <Card title="Admission" lead={MODE_WORDS[mode].meaning}>
          <EditForm submit="Save admission" {...form}>
            {may('own') && (
              <Field
                label="Mode"
                {...field('mode')}
                options={MODE_OPTIONS}
                hint="Open and Curated let anyone read all history outside private channels."
              />
            )}
            <Field
              label="Proof of work"
              {...field('minPow')}
              type="number"
              min={0}
              max={256}
              hint="The zero bits that an event's id needs (NIP-13). Members are spared it."
            />
          </EditForm>
          {may('own') && (
            <p class="muted">
              A curated community can also let in its members' <a href="#/trust">web of trust</a>, and you can{' '}
              <a href="#/payments">charge for membership</a>.
            </p>
          )}
        </Card>
      </div>
      <Card title="Limits" lead="The operator sets the ceilings. Rates are for one member's key.">
        <EditForm submit="Save the limits" {...form}>
          <div class="fields">
            {NAMES.map((each) => (
              <Field
                key={each}
                label={LABELS[each]}
                {...field(each)}
                type="number"
                hint={`Up to ${formatNumber(ceilings[each])}`}
                required
              />
            ))}
          </div>
        </EditForm>
      </Card>
    </>
  );
}

export function Settings(): JSX.Element {
  const settings = useMethod('getsettings');
  return (
    <Page title="Settings" lead="Changes take effect at once, on every pod.">
      <Await for={settings}>{(shown) => <Forms shown={shown} reload={settings.reload} />}</Await>
    </Page>
  );
}
