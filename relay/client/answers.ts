// The tags by which an agent's answer says what it belongs to, and whether it is complete.
import { type NostrEvent, type Tag, tagValue } from '../../schema/event.ts';

/** On each event of a turn: the id of the message that began it. One letter, so that filters find it. */
export const TURN_TAG = 'j';

/** On an answer and each of its edits but the last. */
export const WRITING: Tag = ['status', 'writing'];

export const isWriting = (event: NostrEvent): boolean => tagValue(event, WRITING[0]) === WRITING[1];

/** On what a model posts through `meridian mcp`, which may be with a person's key. */
export const BY_MCP: Tag = ['client', 'meridian mcp'];

/** Whether an event says that a program wrote it. One that does not say so may still be a program's. */
export const isByProgram = (event: NostrEvent): boolean =>
  tagValue(event, TURN_TAG) !== undefined || tagValue(event, BY_MCP[0]) === BY_MCP[1];
