import { sha256 } from '@noble/hashes/sha2.js';
import { hex } from '@scure/base';
import type { NostrEvent, Tag } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { LARGEST_IMAGE } from '../../schema/media.ts';
import type { HttpClient } from './http.ts';
import { Refused } from './refused.ts';

/** NIP-92's fields. */
export type Attachment = Record<string, string | undefined> & { url: string };

export interface UploadOptions {
  /** Asked about a photo or a video whose metadata, such as where it was taken, cannot be removed. By default it is not sent. */
  readonly keepMetadata?: () => boolean | Promise<boolean>;
}

export const TOKEN_LIFE_SECONDS = 600;
/** A file of no known type may be an image too. */
const STRIPPED_TYPE = /^(image\/(jpeg|a?png|webp|gif|avif))?$/;
const CANNOT_STRIP = [415, 422];
const MOST_ATTACHMENTS = 20;
/** Its groups are the host, the hash and the query. */
export const BLOB_URL = /^https?:\/\/([^/]+?)(?::\d+)?\/(?:media\/)?([0-9a-f]{64})(?:\.\w+)?(\?k=[\w-]+)?$/;

export async function blossomToken(
  client: HttpClient,
  verb: 'get' | 'upload' | 'media',
  ...more: Tag[]
): Promise<string> {
  await client.clockSet();
  const server = new URL(client.origin).hostname;
  const tags = [['t', verb], ['server', server], ['expiration', `${client.now() + TOKEN_LIFE_SECONDS}`], ...more];
  const content = verb === 'get' ? 'Show attachments' : 'Upload a file';
  return client.tokenOf({ kind: Kind.blossomAuth, content, tags });
}

async function hashOf(file: Blob): Promise<string> {
  const [hash, reader] = [sha256.create(), file.stream().getReader()];
  for (let part = await reader.read(); !part.done; part = await reader.read()) hash.update(part.value);
  return hex.encode(hash.digest());
}

async function put(client: HttpClient, file: File, hash: string, verb: 'upload' | 'media'): Promise<Attachment> {
  const headers = { authorization: await blossomToken(client, verb, ['x', hash]), 'x-sha-256': hash };
  // A refusal of the upload itself may come as a broken connection, so ask first.
  await client.fetch(`/${verb}`, { method: 'HEAD', headers: { ...headers, 'x-content-length': `${file.size}` } });
  const init = { method: 'PUT', body: file, headers };
  const { url, nip94 } = await client.request<{ url: string; nip94: [string, string][] }>(`/${verb}`, init);
  return { ...Object.fromEntries(nip94), url, alt: file.name };
}

/** Stores a file. An image goes without its metadata. */
export async function upload(
  client: HttpClient,
  file: File,
  { keepMetadata }: UploadOptions = {},
): Promise<Attachment> {
  const hash = await hashOf(file);
  if (STRIPPED_TYPE.test(file.type) && file.size <= LARGEST_IMAGE) {
    try {
      return await put(client, file, hash, 'media');
    } catch (error) {
      if (!(error instanceof Refused && CANNOT_STRIP.includes(error.status ?? 0))) throw error;
    }
  }
  if (/^(image|video)\//.test(file.type) && !(await keepMetadata?.()))
    throw new Error(
      `${file.name} was not shared, since its metadata cannot be removed and may say where it was taken.`,
    );
  return put(client, file, hash, 'upload');
}

export const tagOf = (attachment: Attachment): Tag => [
  'imeta',
  ...Object.entries(attachment).map((field) => field.join(' ')),
];

/** Those that this community may hold, under any of its hosts. The others stay links in the text. */
export function attachmentsOf({ tags }: Pick<NostrEvent, 'tags'>): Attachment[] {
  return tags
    .filter(([name]) => name === 'imeta')
    .map((tag) => Object.fromEntries(tag.slice(1).map((field) => /^(\S*) ?(.*)$/s.exec(field)?.slice(1) ?? [])))
    .filter(({ url }) => BLOB_URL.test(url ?? ''))
    .slice(0, MOST_ATTACHMENTS);
}

/** Fetches an attachment from this community, whichever host its URL names. */
export async function download(client: HttpClient, { url }: Attachment): Promise<Response> {
  const [, , hash, search = ''] = BLOB_URL.exec(url) ?? [];
  if (!hash) throw new Error(`${url} is not the address of an upload.`);
  const headers = client.signer && { authorization: await blossomToken(client, 'get', ['x', hash]) };
  return client.fetch(`/${hash}${search}`, { headers });
}
