// The package's `meridian-relay/client`. It runs in browsers and in other people's programs, so of the relay it imports
// only schema/ and types.
export type { FeedEvent, FeedItem, FeedPage, FeedRemoval, SharedItem } from '../../schema/apps.ts';
export type { EventTemplate, NostrEvent, Tag } from '../../schema/event.ts';
export { Kind } from '../../schema/kinds.ts';
export type { ObserverFrame } from '../../schema/observer.ts';
export type { Contract as StreamContract } from '../../schema/streams.ts';
export { type Approval, answerOf, approvalOf, type Decision, outcomeOf } from './approvals.ts';
export { type Bunker, bunkerSigner, type RemoteSigner, readBunker } from './bunker.ts';
export {
  type Channel,
  createChannel,
  findChannel,
  getChannel,
  listChannels,
  type NewChannel,
  openDirect,
} from './channels.ts';
export { Client, type ClientOptions, type Filter, type Listener, type Numbered } from './client.ts';
export {
  deletionDraft,
  editDraft,
  mentionOf,
  mentionsIn,
  messageDraft,
  type NewMessage,
  reactionDraft,
} from './compose.ts';
export { Conversation, type Message } from './conversation.ts';
export { followEncrypted, type Rumor, sendEncrypted, unwrap } from './encrypted.ts';
export { type FeedOptions, feed, feedPage } from './feed.ts';
export { type Followed, type FollowOptions, follow } from './follow.ts';
export type { Draft, Information, Params, Result } from './http.ts';
export { type Attachment, attachmentsOf, download, tagOf, type UploadOptions, upload } from './media.ts';
export {
  edit,
  getMessage,
  type MessagePage,
  type PageOptions,
  post,
  react,
  readChannel,
  readMentions,
  readThread,
  remove,
  search,
} from './messages.ts';
export { cancelTurns, replayTurns, type Watcher, watchAgent } from './observer.ts';
export { findPerson, getPeople, type Person, updateProfile } from './people.ts';
export { Refused, UNREACHABLE } from './refused.ts';
export { retrying } from './retry.ts';
export { readSealedStream, type SealedReaderOptions } from './sealed-streams-reader.ts';
export { type SealedWriter, type SealedWriterOptions, writeSealedStream } from './sealed-streams-writer.ts';
export { type SharedFeedOptions, sharedFeed } from './shared-feed.ts';
export { keySigner, type Signer } from './signers.ts';
export {
  type ReadStreamOptions,
  readStream,
  type StreamAddress,
  type StreamFrame,
  type StreamOptions,
  type StreamReader,
  type StreamWriter,
  writeStream,
} from './streams.ts';
