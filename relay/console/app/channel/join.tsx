import type { JSX } from 'preact';
import type { Tag } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { type Channel, myRoleIn } from '../client/channels.ts';
import { refresh } from '../client/community.ts';
import { publish, Refused, randomHex } from '../client/http.ts';
import { me } from '../client/session.ts';
import { Button } from '../ui/forms.tsx';
import { useMethod } from '../ui/listing.tsx';
import { Badge } from '../ui/page.tsx';

/** A command is carried out once, so the nonce keeps two like ones in one second apart. */
export async function command(kind: number, id: string, tags: Tag[] = [], content = ''): Promise<void> {
  await publish({ kind, content, tags: [['h', id], ...tags, ['nonce', randomHex(4)]] });
}

/** Whether the user is in a channel, or can be without anyone's approval. */
export const isWithinReach = (channel: Channel): boolean =>
  !!myRoleIn(channel.id) || (!channel.private && !channel.closed);

export async function ensureJoined(id: string): Promise<void> {
  if (myRoleIn(id)) return;
  await command(Kind.joinGroup, id);
  await refresh();
}

function AskToJoin({ id }: { id: string }): JSX.Element {
  const waiting = useMethod('myjoinrequest', id);
  const ask = async (): Promise<void> => {
    // NIP-29 answers a request that waits with a refusal.
    await ensureJoined(id).catch((error) =>
      error instanceof Refused && /pending/.test(error.said) ? undefined : Promise.reject(error),
    );
    waiting.reload();
  };
  if (waiting.value) return <Badge tone="warn">Your request waits for a moderator</Badge>;
  return (
    <Button tone="primary" onClick={ask}>
      Ask to join
    </Button>
  );
}

/** The way in, for someone who is not in the channel. */
export function Join({ channel }: { channel: Channel }): JSX.Element | null {
  if (!me.value || myRoleIn(channel.id) || channel.archived) return null;
  if (!isWithinReach(channel)) return <AskToJoin id={channel.id} />;
  return (
    <Button tone="primary" onClick={() => ensureJoined(channel.id)}>
      Join
    </Button>
  );
}
