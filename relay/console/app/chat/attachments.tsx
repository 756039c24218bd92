import type { JSX } from 'preact';
import type { NostrEvent } from '../../../../schema/event.ts';
import { LARGEST_IMAGE } from '../../../../schema/media.ts';
import { digestOf, Refused, request } from '../client/http.ts';
import { useLoad } from '../client/load.ts';
import { me } from '../client/session.ts';
import { blossomToken, downloadHeaders } from '../client/tokens.ts';
import { ExternalLink, formatBytes } from '../ui/data.tsx';

/** NIP-92's fields. */
export type Attachment = Record<string, string | undefined> & { url: string };

const RENEW_MS = 8 * 60_000;
/** A file of no known type may be an image too. */
const STRIPPED_TYPE = /^(image\/(jpeg|a?png|webp|gif|avif))?$/;
const CANNOT_STRIP = [415, 422];

async function send(file: File, verb: 'upload' | 'media'): Promise<Attachment> {
  const hash = digestOf(new Uint8Array(await file.arrayBuffer()));
  const headers = { authorization: await blossomToken(verb, ['x', hash]), 'x-sha-256': hash };
  // A refusal of the upload itself may come as a broken connection, so ask first.
  await request(`/${verb}`, { method: 'HEAD', headers: { ...headers, 'x-content-length': `${file.size}` } });
  const { url, nip94 } = await request<{ url: string; nip94: [string, string][] }>(`/${verb}`, {
    method: 'PUT',
    body: file,
    headers,
  });
  return { ...Object.fromEntries(nip94), url, alt: file.name };
}

/** An image goes without its metadata. A photo or a video that would keep its own goes only if the user agrees. */
export async function upload(file: File): Promise<Attachment> {
  if (STRIPPED_TYPE.test(file.type) && file.size <= LARGEST_IMAGE) {
    try {
      return await send(file, 'media');
    } catch (error) {
      if (!(error instanceof Refused && CANNOT_STRIP.includes(error.status ?? 0))) throw error;
    }
  }
  const warning = `${file.name} cannot have its metadata removed, and may say where it was taken. Share it as it is?`;
  if (/^(image|video)\//.test(file.type) && !confirm(warning)) throw new Error(`${file.name} was not shared.`);
  return send(file, 'upload');
}

export const tagOf = (attachment: Attachment): string[] => [
  'imeta',
  ...Object.entries(attachment).map((field) => field.join(' ')),
];

const BLOB_URL = /^https?:\/\/([^/]+?)(?::\d+)?\/(?:media\/)?([0-9a-f]{64})(?:\.\w+)?(\?k=[\w-]+)?$/;

/** Those that this community may hold, under any of its hosts. The others stay links in the text. */
export function attachmentsOf({ tags }: NostrEvent): Attachment[] {
  return tags
    .filter(([name]) => name === 'imeta')
    .map((tag) => Object.fromEntries(tag.map((field) => /^(\S*) ?(.*)$/s.exec(field)?.slice(1) ?? [])))
    .filter(({ url }) => BLOB_URL.test(url ?? ''))
    .slice(0, 20);
}

async function linksOf({ url, thumb }: Attachment): Promise<{ url: string; thumb?: string }> {
  const [, , hash, search = ''] = BLOB_URL.exec(url) as string[];
  if (me.peek()) return request(`/media/link/${hash}${search}`, { headers: await downloadHeaders() });
  await request(`/${hash}${search}`, { method: 'HEAD' });
  return { url: `/${hash}${search}`, thumb: thumb && `/${hash}.thumb.webp${search}` };
}

export function Attached({ attachment }: { attachment: Attachment }): JSX.Element {
  const { value: links, error } = useLoad(() => linksOf(attachment), [attachment.url], RENEW_MS);
  const name = attachment.alt || 'Attachment';
  if (error && BLOB_URL.exec(attachment.url)?.[1] !== location.hostname) {
    return (
      <p>
        <ExternalLink to={attachment.url} />
      </p>
    );
  }
  if (error) return <p class="muted">{`${name}: ${error.message}`}</p>;
  return (
    <a class="attachment" href={links?.url} target="_blank" rel="noreferrer" download={links?.thumb ? undefined : name}>
      {links?.thumb && <img src={links.thumb} alt="" />}
      <span>
        {name} {Number(attachment.size) > 0 && <small>{formatBytes(Number(attachment.size))}</small>}
      </span>
    </a>
  );
}
