import { z } from 'zod';
import { scopeOf } from '../../../schema/audience.ts';
import { authorOf, Kind, targetOf } from '../../../schema/kinds.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { Reader } from '../../core/access/reader.ts';
import { type MethodCall, methodFor } from '../../core/management/method.ts';
import { eventId } from '../../core/management/params.ts';
import { lookUp, lookUpIds } from '../../core/query/look-up.ts';
import { isAccused, queueKey, reported } from './reports.ts';

const MOST_REPORTS = 100;
const MOST_EDITS = 20;
const LONGEST_TEXT = 2000;

/**
 * The event that an open report is about, with its edits, if the caller can read it. A reporter who could read it may
 * also share it, as it stood then. Nothing is copied, so an erased message stays erased.
 */
async function showReported({ access, actor }: MethodCall, report: StoredEvent) {
  const { view, store } = access;
  const open = report.kind === Kind.report && (await store.workspace.mark('report', queueKey(report) ?? ''));
  const [event] = open ? await lookUpIds(access, reported(report, 'e')?.slice(1, 2) ?? []) : [];
  if (!open || !event || (await isAccused(access, actor, report))) return [];
  const { audience } = event.entry;
  const reader = new Reader(view, [actor]);
  const tags = [{ name: 'e', values: new Set([event.id]) }];
  const edits = await lookUp(access, { kinds: new Set([Kind.edit]), tags, limit: MOST_EDITS });
  const versions = [event, ...edits.filter((edit) => edit.entry.audience === audience && targetOf(edit) === event.id)]
    .filter((each) => reader.sees(each, audience) || (open.shared && each.entry.seq < report.entry.seq))
    .sort((a, b) => a.entry.seq - b.entry.seq);
  if (versions.length === 0) return [];
  const channel = view.channelAt(scopeOf(audience));
  return {
    report: report.id,
    author: authorOf(event, view.community.self),
    channel: isOthersDirect(view, actor, channel) ? undefined : channel?.id,
    /** The first text, and then each edit's. */
    texts: versions.map((each) => each.parse().content.slice(0, LONGEST_TEXT)),
  };
}

export const listReported = methodFor('moderate', z.tuple([z.array(eventId).max(MOST_REPORTS)]), async (call, ids) => {
  const shown = [];
  for (const report of await lookUpIds(call.access, ids)) {
    await call.holder?.queue(1);
    shown.push(await showReported(call, report));
  }
  return shown.flat();
});
