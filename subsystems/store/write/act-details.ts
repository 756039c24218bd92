// What the log records of a change besides its actor. It is never erased, so it holds names of fields and no text.
import { isDeepStrictEqual } from 'node:util';
import type { Channel } from '../../../schema/channel.ts';
import type { CommunitySettings } from '../../../schema/community.ts';

function changedFields(before: object = {}, after: object = {}): string[] {
  const [old, now] = [before, after].map((each) => new Map(Object.entries(each)));
  return [...new Set([...old.keys(), ...now.keys()])].filter(
    (name) => !isDeepStrictEqual(old.get(name), now.get(name)),
  );
}

/** A limit is named as `limits.maxTags`. */
export function aboutSettings(before: CommunitySettings, after: CommunitySettings): { changed: string[] } {
  const changed = changedFields(before, after).flatMap((name) =>
    name === 'limits' || name === 'ceilings'
      ? changedFields(before[name], after[name]).map((each) => `${name}.${each}`)
      : name,
  );
  return { changed };
}

export function aboutChannel(before: Channel | undefined, after: Channel): { changed: string[] } {
  if (after.deleted) return { changed: ['deleted'] };
  return { changed: before ? changedFields(before, after) : ['created'] };
}
