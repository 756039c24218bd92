// What `meridian chat` prints for people.
import { isRecord } from '../../../schema/event.ts';
import type { ObserverFrame } from '../../../schema/observer.ts';
import { printable, type ShownMessage } from '../client/shown.ts';

const oneLine = (text: string): string => printable(text.replace(/\s+/g, ' '));
/** The text is indented, so that none of it can pass for another message's heading. */
const indented = (text: string): string => printable(text).replace(/^/gm, '    ');

export function describeMessage(message: ShownMessage, withChannel = false): string {
  const { seq, at, author, name, channel, thread, edited, replies, reactions = {}, approval, text } = message;
  const heading = [
    seq,
    at.replace('T', ' ').replace(/:\d\dZ/, ''),
    `${name ?? ''} <${author.slice(0, 12)}…${author.slice(-4)}>`.trim(),
    withChannel && `in ${channel}`,
    thread && '(reply)',
    edited && '(edited)',
    replies && `${replies} ${replies === 1 ? 'reply' : 'replies'}`,
    ...Object.entries(reactions).map(([emoji, count]) => `${emoji} ${count}`),
    approval && `approval: ${approval.outcome ?? 'asked'}`,
  ];
  return `${heading
    .filter(Boolean)
    .map((part) => oneLine(String(part)))
    .join('  ')}\n${indented(text)}`;
}

export function describeFrame({ timestamp, kind, channelId, payload }: ObserverFrame): string {
  const params = isRecord(payload.params) ? payload.params : payload;
  const { sessionUpdate, content, title, status, ...rest } = isRecord(params.update) ? params.update : params;
  const detail = isRecord(content) ? content.text : [title, status].filter(Boolean).join(': ') || JSON.stringify(rest);
  const what = sessionUpdate ?? payload.method ?? kind;
  return oneLine(`${timestamp.slice(11, 19)} ${channelId ?? ''} ${what} ${detail}`);
}
