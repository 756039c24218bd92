import type { JSX } from 'preact';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { everyone } from '../../../console/app/channel/readers.ts';
import { type Channel, titleOf } from '../../../console/app/client/channels.ts';
import { client, publish, query } from '../../../console/app/client/http.ts';
import { go } from '../../../console/app/client/router.ts';
import { EditForm } from '../../../console/app/ui/edit-form.tsx';
import { Danger, Field, type Values } from '../../../console/app/ui/forms.tsx';
import { Card } from '../../../console/app/ui/page.tsx';
import { announcementAddress, channelNamed } from '../announcement.ts';

/** Who can read a repository in this channel, or in none. */
export function readersIn(channel: Channel | undefined): string {
  return channel?.private ? `Only the members of ${titleOf(channel)}` : everyone();
}

export function readersOfRepository(announcement: NostrEvent, channels: Channel[] | undefined): string {
  const id = channelNamed(announcement);
  const channel = channels?.find((each) => each.id === id);
  return id && !channel ? 'Whoever can read its channel' : readersIn(channel);
}

const valuesOf = (announcement: NostrEvent): Values => ({ description: tagValue(announcement, 'description') ?? '' });

export function Owning({ announcement }: { announcement: NostrEvent }): JSX.Element {
  const { pubkey: owner } = announcement;
  const name = tagValue(announcement, 'd') ?? '';
  /** Another client may have added maintainers or protections, which must stay. */
  const latest = async (): Promise<NostrEvent> => {
    const [found] = (await query({ kinds: [Kind.repository], authors: [owner], '#d': [name] })).events;
    if (!found) throw new Error('The repository has been deleted.');
    return found;
  };
  const after = ({ created_at }: NostrEvent): number => Math.max(client.now(), created_at + 1);
  const save = async ({ description }: Values): Promise<void> => {
    const before = await latest();
    const tags = [...before.tags.filter(([tag]) => tag !== 'description'), ['description', description]];
    await publish({ kind: Kind.repository, tags, content: before.content, created_at: after(before) });
  };
  const remove = async (): Promise<void> => {
    const before = await latest();
    const tags = [
      ['a', announcementAddress({ owner, name })],
      ['e', before.id],
      ['k', String(Kind.repository)],
    ];
    await publish({ kind: Kind.deletion, tags, created_at: after(before) });
    go('#/repositories');
  };
  const deleting = (
    <Danger verb="Delete" what={name} typing={{ noun: 'name', text: name }} run={remove}>
      Its branches and history are erased from the relay for good. Clones are not touched.
    </Danger>
  );
  const stored = valuesOf(announcement);
  return (
    <Card title="Settings" lead="Its name and its channel are fixed." actions={deleting}>
      <EditForm submit="Save" stored={stored} fetch={async () => valuesOf(await latest())} save={save}>
        <Field label="Description" name="description" initial={stored.description} />
      </EditForm>
    </Card>
  );
}
