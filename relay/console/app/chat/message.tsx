import type { ComponentChildren, JSX } from 'preact';
import type { NostrEvent } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { authorOf, Kind } from '../../../../schema/kinds.ts';
import { approvalOf } from '../../../client/approvals.ts';
import { attachmentsOf } from '../../../client/media.ts';
import { information } from '../client/community.ts';
import { givenName, isProgram, nameOf, needsKey, shortKey } from '../client/profiles.ts';
import { Avatar, Time } from '../ui/data.tsx';
import { Badge, type Parent } from '../ui/page.tsx';
import { ApprovalCard } from './approval.tsx';
import { Attached } from './attachments.tsx';
import { Markdown } from './markdown.tsx';
import { type PeerAuthor, peerAuthorOf } from './state/shared.ts';

const DIFF = 40_008;

interface Version {
  event: NostrEvent;
  edit?: NostrEvent;
}

export const speakerOf = (event: NostrEvent): string => authorOf(event, information.value?.self);

/** The text that now stands, without the addresses of the attachments that are shown beside it. */
export const textOf = ({ event, edit }: Version): string =>
  attachmentsOf(event)
    .reduce((rest, { url }) => rest.replace(url, ''), (edit ?? event).content)
    .trim();

function badgeOf(event: NostrEvent): string | undefined {
  if (event.pubkey !== information.value?.self) return isProgram(event.pubkey) ? 'agent' : undefined;
  return event.kind === Kind.message && speakerOf(event) === event.pubkey ? 'relay' : 'workflow';
}

/** The avatar, and the heading and contents beside it. */
export function Byline({
  of,
  badge,
  time,
  from,
  children,
}: Parent & { of: string; badge?: string; time?: ComponentChildren; from?: PeerAuthor }): JSX.Element {
  const nameThere = givenName(of) ? undefined : from?.name;
  return (
    <>
      <Avatar of={of} />
      <div class="said">
        <div class="byline">
          <bdi title={npubOf(of)}>{nameThere || nameOf(of)}</bdi>
          {of !== information.value?.self && (nameThere || needsKey(of)) && <small>{shortKey(of)}</small>}
          {badge && <Badge>{badge}</Badge>}
          {from && <Badge>from {from.peer}</Badge>}
          <small>{time}</small>
        </div>
        {children}
      </div>
    </>
  );
}

function Words({ event, edit }: Version): JSX.Element | null {
  const approval = approvalOf(event, edit);
  if (approval) return <ApprovalCard request={event} approval={approval} />;
  if (event.kind === Kind.huddleStarted) return <p class="muted">Started a huddle.</p>;
  const text = textOf({ event, edit });
  if (!text) return null;
  return <Markdown text={event.kind === DIFF ? `~~~~~~~~\n${text}\n~~~~~~~~` : text} />;
}

/** Who said what, and when. `instead` takes the place of its words. */
export function Said({
  event,
  edit,
  time,
  instead,
  children,
}: Parent & Version & { time: ComponentChildren; instead?: ComponentChildren }): JSX.Element {
  return (
    <Byline of={speakerOf(event)} badge={badgeOf(event)} time={time} from={peerAuthorOf(event)}>
      {instead || <Words event={event} edit={edit} />}
      {edit && !instead && !approvalOf(event, edit) && <small class="edited">(edited)</small>}
      {attachmentsOf(event).map((attachment) => (
        <Attached key={attachment.url} attachment={attachment} />
      ))}
      {children}
    </Byline>
  );
}

/** A message outside its conversation. */
export function Post({ event, edit, children }: Parent & Version): JSX.Element {
  return (
    <article class="post">
      <Said event={event} edit={edit} time={<Time at={event.created_at} brief />}>
        {children}
      </Said>
    </article>
  );
}
