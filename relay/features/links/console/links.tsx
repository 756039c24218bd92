import type { JSX } from 'preact';
import { useChannels } from '../../../console/app/client/channels.ts';
import { manage } from '../../../console/app/client/http.ts';
import { formatNumber } from '../../../console/app/ui/data.tsx';
import { ChannelField } from '../../../console/app/ui/fields.tsx';
import { Ask, Button, Check, Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing } from '../../../console/app/ui/listing.tsx';
import { Page } from '../../../console/app/ui/page.tsx';
import { asUrl, Shares } from './shares.tsx';
import { STATUS_COLUMNS, useStatuses } from './status.tsx';

const DIRECTIONS = [
  ['pull', 'Pull from it'],
  ['push', 'Push to it'],
  ['both', 'Both ways'],
] as const;

function filterOf(typed: string): Record<string, unknown> {
  try {
    return JSON.parse(typed.trim() || '{}');
  } catch {
    throw new Error('The filter must be a JSON object, such as {"kinds":[0,1]}.');
  }
}

export function Links(): JSX.Element {
  const links = useStatuses<'listlinks'>(() => manage('listlinks'));
  const channels = useChannels();
  const add = async ({ url, direction, filter, community, channel }: Values): Promise<unknown> =>
    links.change('addlink', asUrl(url), {
      direction: DIRECTIONS.find(([name]) => name === direction)?.[0],
      filter: filterOf(filter),
      gated: [...(community ? ['community'] : []), ...(channel ? [`channel:${channel}`] : [])],
    });
  const actions = (
    <Ask button="Add a link" submit="Add" onSubmit={add}>
      <Field label="The other relay" name="url" placeholder="wss://relay.example.com" required />
      <Field label="Direction" name="direction" options={DIRECTIONS} />
      <Field
        label="Filter"
        name="filter"
        placeholder='{"kinds":[0,1]}'
        hint="Without one, all that anyone may read crosses."
      />
      <Check label="Also what only members read outside of channels" name="community" />
      <ChannelField channels={channels.value} none="No channel that is not public" />
    </Ask>
  );
  return (
    <Page title="Links" lead="Share channels with other communities, and keep this one in step with other relays.">
      <Shares />
      <Listing
        title="Links to relays"
        actions={actions}
        of={links}
        none="There are no links."
        columns={{
          Relay: ({ url }) => url,
          Carries: ({ direction, filter, gated }) => [direction, JSON.stringify(filter), ...gated].join(' '),
          'In / out': ({ received, sent }) => `${formatNumber(received)} / ${formatNumber(sent)}`,
          ...STATUS_COLUMNS,
          '': ({ id, state }) => (
            <div class="row">
              <Button onClick={() => links.change(state === 'paused' ? 'resumelink' : 'pauselink', id)}>
                {state === 'paused' ? 'Resume' : 'Pause'}
              </Button>
              <Danger
                verb="Remove"
                what="this link"
                submit="Remove the link"
                run={() => links.change('removelink', id)}
              />
            </div>
          ),
        }}
      />
    </Page>
  );
}
