import type { NostrEvent } from './event.ts';

/** What an app's feed carries, of all that the app may read. A list that is not given leaves nothing out. */
export interface AppInterest {
  readonly kinds?: readonly number[];
  /** Channel ids. */
  readonly channels?: readonly string[];
}

export interface FeedEvent {
  readonly type: 'event';
  /** Keep it once the item is handled, and resume after it. */
  readonly cursor: number;
  readonly event: NostrEvent;
  /** It came by import or sync, and was not just written. */
  readonly imported: boolean;
}

/** An event is gone. If it went before the feed reached it, this is all that the app gets of it. */
export interface FeedRemoval {
  readonly type: 'removal';
  readonly cursor: number;
  readonly id: string;
  readonly kind: number;
  /** `deleted`, `replaced`, `expired`, `moderated`, `vanished` or `channel_deleted`. */
  readonly cause: string;
}

export type FeedItem = FeedEvent | FeedRemoval;

export interface FeedPage {
  readonly items: FeedItem[];
  /** Where to go on from. It may be beyond the last item. */
  readonly cursor: number;
  /** Whether the log already goes further. */
  readonly more: boolean;
  /** The cursor that was asked for is lost, by a restore or a failover. `cursor` is the last that both histories have. */
  readonly parted?: true;
}

/** An item of a feed that replicas share. Its `cursor` acknowledges it. */
export type SharedItem = FeedItem & {
  /** How many times it has been handed out, with this one. */
  readonly deliveries: number;
};

export interface SharedFeedPage {
  readonly items: SharedItem[];
  /** If false, there was nothing more to hand out just then. */
  readonly more: boolean;
}
