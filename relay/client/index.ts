// The package's `meridian-relay/client`. It runs in browsers and in other people's programs, so of the relay it imports
// only schema/ and types.
export type { FeedEvent, FeedItem, FeedPage, FeedRemoval } from '../../schema/apps.ts';
export type { EventTemplate, NostrEvent, Tag } from '../../schema/event.ts';
export { Kind } from '../../schema/kinds.ts';
export { Client, type ClientOptions, type Filter, type Listener } from './client.ts';
export { type FeedOptions, feed, feedPage } from './feed.ts';
export type { Draft, Information, Params, Result } from './http.ts';
export { type Attachment, attachmentsOf, download, tagOf, type UploadOptions, upload } from './media.ts';
export { Refused, UNREACHABLE } from './refused.ts';
export { retrying } from './retry.ts';
export { keySigner, type Signer } from './signers.ts';
